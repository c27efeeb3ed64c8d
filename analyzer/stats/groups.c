/* The tables that count each collective, and each message, once. */
#include "analyzer/run/keys.h"
#include "analyzer/stats/parts.h"
#include "analyzer/stats/tally.h"

enum { EXACT_SIZES = 64 };

/* A row of the collective or the P2P table. */
struct group {
	uint64_t key;
	uint8_t func;
	int source, destination;
	GArray *tallies; /* struct tally; NULL until it needs one */
	uint64_t folded_count, folded_bytes, folded_unfinished;
};

struct comm_groups {
	GMutex lock; /* for folded messages, which come by rank */
	GHashTable *groups;
	const struct stream *last_stream;
	struct group *last_group;
};

struct groups {
	const struct launch *launch;
	struct comm_groups *comms;
};

static void group_free(void *data)
{
	struct group *group = data;

	g_clear_pointer(&group->tallies, g_array_unref);
	g_free(group);
}

static struct group *group_of(struct comm_groups *comm, unsigned func, int source, int destination)
{
	uint64_t key = ((uint64_t)func << 24 | source) << 24 | destination;
	struct group *group = g_hash_table_lookup(comm->groups, &key);

	if (!group) {
		group = g_new(struct group, 1);
		*group = (struct group){ key, func, source, destination };
		g_hash_table_add(comm->groups, group);
	}
	return group;
}

static GArray *tallies_new(void)
{
	GArray *tallies = g_array_new(FALSE, FALSE, sizeof(struct tally));

	g_array_set_clear_func(tallies, tally_clear);
	return tallies;
}

static struct tally *tally_of(struct group *group, const struct meeting *meeting, uint64_t size)
{
	GArray *tallies = group->tallies ? group->tallies : (group->tallies = tallies_new());

	for (unsigned i = 0; i < tallies->len; i++) {
		struct tally *tally = &g_array_index(tallies, struct tally, i);
		bool fits = i < EXACT_SIZES ? tally->min_size == size
					    : g_bit_storage(tally->min_size) == g_bit_storage(size);

		if (fits && tally->algo == meeting->algo && tally->proto == meeting->proto)
			return tally;
	}
	g_array_append_vals(tallies, (&(struct tally){ size, size, meeting->algo, meeting->proto }),
			    1);
	return &g_array_index(tallies, struct tally, tallies->len - 1);
}

static void on_meeting(void *data, const struct stream *stream, const struct meeting *meeting)
{
	struct comm_groups *comm = &((struct groups *)data)->comms[stream->comm->index];
	uint64_t size = stream->numbering == NT_BY_EXCHANGE ? meeting->size / meeting->arrived
							    : meeting->size;

	if (comm->last_stream != stream) {
		comm->last_stream = stream;
		comm->last_group =
			group_of(comm, stream->func, stream->source, stream->destination);
	}
	tally_add(tally_of(comm->last_group, meeting, size), meeting, size);
}

/* The sender speaks for a message, or the receiver where the sender left no trace. */
static void on_messages(void *data, const struct rank *rank, const struct nt_messages *rows,
			size_t count)
{
	for (const struct nt_messages *row = rows; row < rows + count; row++) {
		const struct membership *own = rank_membership(rank, row->comm);
		struct comm_groups *comm;
		struct group *group;

		if (!own || row->peer < 0 || row->peer >= own->comm->size ||
		    (!row->is_send && own->comm->members[row->peer]))
			continue;
		comm = &((struct groups *)data)->comms[own->comm->index];
		g_mutex_lock(&comm->lock);
		group = group_of(comm, NT_SEND, row->is_send ? own->rank : row->peer,
				 row->is_send ? row->peer : own->rank);
		if (row->status < NT_CALLED) {
			group->folded_count += row->count;
			group->folded_bytes += row->bytes;
		} else {
			group->folded_unfinished += row->count;
		}
		g_mutex_unlock(&comm->lock);
	}
}

static void carry_group(Parcel *parcel, void *item, void *unused)
{
	struct group *group = item;

	if (!group->tallies)
		return;
	if (parcel->incoming)
		group->tallies = tallies_new();
	carry_array(parcel, group->tallies);
	for (unsigned i = 0; i < group->tallies->len; i++) {
		struct tally *tally = &g_array_index(group->tallies, struct tally, i);

		sketch_carry(parcel, &tally->time);
		sketch_carry(parcel, &tally->wait);
		sketch_carry(parcel, &tally->transfer);
	}
}

static void carry_groups(Parcel *parcel, void *data, const struct comm *comm)
{
	carry_set(parcel, ((struct groups *)data)->comms[comm->index].groups, sizeof(struct group),
		  carry_group, NULL);
}

static void groups_free(void *data)
{
	struct groups *groups = data;

	for (unsigned c = 0; c < groups->launch->comms->len; c++) {
		g_hash_table_unref(groups->comms[c].groups);
		g_mutex_clear(&groups->comms[c].lock);
	}
	g_free(groups->comms);
	g_free(groups);
}

const struct visitor_kind groups_kind = { groups_begin, groups_free, .carry_comm = carry_groups };

struct visitor groups_begin(const struct launch *launch)
{
	struct groups *groups = g_new(struct groups, 1);

	groups->launch = launch;
	groups->comms = g_new0(struct comm_groups, launch->comms->len);
	for (unsigned c = 0; c < launch->comms->len; c++)
		groups->comms[c].groups =
			g_hash_table_new_full(hash_of_key, g_int64_equal, group_free, NULL);
	return (struct visitor){ groups, .meeting = on_meeting, .messages = on_messages,
				 .kind = &groups_kind };
}

static int by_size(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return a->min_size != b->min_size ? ORDER(a->min_size, b->min_size)
					  : ORDER(a->algo << 8 | a->proto, b->algo << 8 | b->proto);
}

static int by_key(const void *a, const void *b)
{
	return ORDER(((const struct group *)a)->key, ((const struct group *)b)->key);
}

struct breakdown {
	struct breakdown_stats key;
	struct tally tally;
};

static int breakdown_order(const void *left, const void *right, void *unused)
{
	const struct breakdown *a = left, *b = right;
	int order = ORDER(a->key.func, b->key.func);

	order = order ? order : ORDER(a->key.ranks, b->key.ranks);
	order = order ? order : ORDER(a->key.hosts, b->key.hosts);
	return order ? order : by_size(&a->tally, &b->tally);
}

static void add_to_breakdown(GTree *tree, const struct comm *comm, unsigned func,
			     const struct tally *tally)
{
	struct breakdown wanted = { { func, comm->size, comm->hosts },
				    { tally->min_size, 0, tally->algo, tally->proto } };
	struct breakdown *row = g_tree_lookup(tree, &wanted);

	if (!row) {
		row = g_memdup2(&wanted, sizeof(wanted));
		g_tree_insert(tree, row, row);
	}
	tally_merge(&row->tally, tally);
}

static gboolean finish_breakdown(void *key, void *value, void *stats)
{
	struct breakdown *row = value;

	row->key.size = tally_result(&row->tally, row->key.func, row->key.ranks);
	g_array_append_val(((Stats *)stats)->breakdown, row->key);
	tally_clear(&row->tally);
	return FALSE;
}

static void finish_group(const struct comm *comm, struct group *group, GTree *breakdown,
			 Stats *stats)
{
	GArray *sizes = g_array_new(FALSE, FALSE, sizeof(struct size_stats));
	struct tally sum = { .count = group->folded_count,
			     .bytes = group->folded_bytes,
			     .unfinished = group->folded_unfinished };
	struct operation_stats all;

	if (group->tallies)
		g_array_sort(group->tallies, by_size);
	for (unsigned i = 0; group->tallies && i < group->tallies->len; i++) {
		const struct tally *tally = &g_array_index(group->tallies, struct tally, i);
		struct size_stats size = tally_result(tally, group->func, comm->size);

		tally_merge(&sum, tally);
		if (!tally->count)
			continue;
		g_array_append_val(sizes, size);
		if (group->func != NT_SEND)
			add_to_breakdown(breakdown, comm, group->func, tally);
	}
	all = tally_result(&sum, group->func, comm->size).all;
	tally_clear(&sum);
	if (!all.count)
		g_array_unref(sizes);
	else if (group->func == NT_SEND)
		g_array_append_vals(stats->p2p,
				    (&(struct p2p_stats){ comm, group->source, group->destination,
							  all, sizes }),
				    1);
	else
		g_array_append_vals(stats->collectives,
				    (&(struct collective_stats){ comm, group->func, all, sizes }),
				    1);
}

void groups_end(void *data, Stats *stats)
{
	struct groups *groups = data;
	g_autoptr(GTree) breakdown = g_tree_new_full(breakdown_order, NULL, g_free, NULL);

	for (unsigned c = 0; c < groups->launch->comms->len; c++) {
		GHashTable *table = groups->comms[c].groups;
		g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(table), by_key);

		for (GList *item = sorted; item; item = item->next)
			finish_group(groups->launch->comms->pdata[c], item->data, breakdown, stats);
	}
	g_tree_foreach(breakdown, finish_breakdown, stats);
	groups_free(groups);
}
