/* The table of network links. Inside a host NCCL reports no transfers, so there are no links. */
#include "analyzer/run/keys.h"
#include "analyzer/stats/fit.h"
#include "analyzer/stats/parts.h"
#include "analyzer/stats/union.h"

#include <math.h>

struct link {
	uint64_t key;
	int source, destination;
	uint64_t bytes, steps, received_bytes, received_steps;
	uint64_t busy_ns, peer_wait_ns;
	unsigned comm;
	bool shared; /* by several communicators, whose proxies do not see each other's sends */
	struct time_union open;
	struct latency_fit fit;
};

static void link_free(void *data)
{
	union_clear(&((struct link *)data)->open);
	g_free(data);
}

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(hash_of_key, g_int64_equal, link_free, NULL);
}

static struct link *link_between(GHashTable *links, int source, int destination)
{
	uint64_t key = (uint64_t)(source + 1) << 32 | (destination + 1);
	struct link *link = g_hash_table_lookup(links, &key);

	if (!link) {
		link = g_new0(struct link, 1);
		*link = (struct link){ key, source, destination };
		g_hash_table_add(links, link);
	}
	return link;
}

static struct link *link_of(void *data, const struct rank *rank, unsigned comm, int source,
			    int destination)
{
	return link_between(((GPtrArray *)data)->pdata[rank->index],
			    member_number(rank, comm, source),
			    member_number(rank, comm, destination));
}

static void on_transfers(void *data, const struct rank *rank, const struct nt_transfer *rows,
			 size_t count)
{
	for (const struct nt_transfer *row = rows; row < rows + count; row++) {
		struct link *link =
			link_of(data, rank, row->comm, row->is_send ? row->rank : row->peer,
				row->is_send ? row->peer : row->rank);

		if (!row->is_send) {
			link->received_bytes += row->bytes;
			link->received_steps += row->steps;
			continue;
		}
		link->shared |= link->steps && link->comm != row->comm;
		link->comm = row->comm;
		link->bytes += row->bytes;
		link->steps += row->steps;
		link->busy_ns += row->busy_ns;
		link->peer_wait_ns += row->peer_wait_ns;
		union_add(&link->open, row->start_ns, row->start_ns + row->duration_ns);
	}
}

static void on_channels(void *data, const struct rank *rank, const struct nt_channel *rows,
			size_t count)
{
	for (const struct nt_channel *row = rows; row < rows + count; row++)
		fit_add(&link_of(data, rank, row->comm, row->rank, row->peer)->fit,
			row->fastest_bytes, row->fastest_ns);
}

static void carry_link(Parcel *parcel, void *link, void *unused)
{
	union_carry(parcel, &((struct link *)link)->open);
}

static void carry_links(Parcel *parcel, void *by_rank, const struct rank *rank)
{
	carry_set(parcel, ((GPtrArray *)by_rank)->pdata[rank->index], sizeof(struct link),
		  carry_link, NULL);
}

const struct visitor_kind links_kind = { links_begin, (GDestroyNotify)g_ptr_array_unref,
					 carry_links };

struct visitor links_begin(const struct launch *launch)
{
	GPtrArray *by_rank = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);

	for (unsigned r = 0; r < launch->ranks->len; r++)
		g_ptr_array_add(by_rank, table_new());
	return (struct visitor){ by_rank, .transfers = on_transfers, .channels = on_channels,
				 .kind = &links_kind };
}

static void add_link(void *key, void *value, void *links)
{
	const struct link *part = key;
	struct link *sum = link_between(links, part->source, part->destination);

	sum->bytes += part->bytes;
	sum->steps += part->steps;
	sum->received_bytes += part->received_bytes;
	sum->received_steps += part->received_steps;
	sum->busy_ns +=
		part->shared ? MIN(part->busy_ns, (uint64_t)part->open.total_ns) : part->busy_ns;
	sum->peer_wait_ns += part->peer_wait_ns;
	fit_merge(&sum->fit, &part->fit);
}

static int by_key(const void *a, const void *b)
{
	return ORDER(((const struct link *)a)->key, ((const struct link *)b)->key);
}

void links_end(void *data, Stats *stats)
{
	g_autoptr(GPtrArray) by_rank = data;
	g_autoptr(GHashTable) links = table_new();

	for (unsigned r = 0; r < by_rank->len; r++)
		g_hash_table_foreach(by_rank->pdata[r], add_link, links);

	g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(links), by_key);

	for (GList *item = sorted; item; item = item->next) {
		const struct link *link = item->data;
		/* Without the sender's trace, the receiver still tells the bytes. */
		struct link_stats row = {
			link->source,
			link->destination,
			link->steps ? link->bytes : link->received_bytes,
			link->steps ? link->steps : link->received_steps,
			fit_latency_ns(&link->fit),
			link->busy_ns ? (double)link->bytes / link->busy_ns : NAN,
			link->steps ? link->peer_wait_ns : NAN,
		};

		if (row.steps || row.bytes)
			g_array_append_val(stats->links, row);
	}
}
