/* A link is slow if its sends take longer on the wire than like sends on other links. Time on the
 * wire leaves out waiting for the GPU or the peer, so the links behind a slow one look healthy. */
#include "analyzer/diagnose/slowness.h"
#include "analyzer/diagnose/spell.h"
#include "analyzer/run/keys.h"
#include "analyzer/text/units.h"

#include <math.h>
#include <string.h>

enum {
	STRETCHES = 64,
	MOST_TRACED_FLOWS = 48, /* of a rank; further ones have only totals */
	SMALLEST_STEP = 8 << 10,
	FEWEST_STEPS = 30,
	MOST_FINDINGS = 8,
};

/* Slowness is time over the usual time. Trees and all-to-alls load a card unevenly by design. */
#define SLOW (1 / 0.7)
#define SLOW_IF_UNEVEN 2.5

struct amount {
	float bytes, busy_ns;
};

/* A link's sends of one kind. */
struct flow {
	uint64_t link, kind;
	double bytes, busy_ns, steps;
	bool uneven;
	struct amount *stretches;
	double usual_rate; /* of the other links; NaN if there are none */
	unsigned others;
};

struct flows {
	const struct launch *launch;
	struct windows windows;
	GHashTable **by_rank;
};

static unsigned flow_hash(const void *key)
{
	const struct flow *flow = key;

	return (flow->link * 0x9e3779b97f4a7c15u + flow->kind) * 0x9e3779b97f4a7c15u >> 32;
}

static gboolean same_flow(const void *a, const void *b)
{
	return ((const struct flow *)a)->link == ((const struct flow *)b)->link &&
	       ((const struct flow *)a)->kind == ((const struct flow *)b)->kind;
}

static void flow_free(void *flow)
{
	g_free(((struct flow *)flow)->stretches);
	g_free(flow);
}

static struct flow *flow_of(GHashTable *table, const struct comm *comm,
			    const struct nt_transfer *row)
{
	struct flow *flow, wanted = {
		.link = (uint64_t)comm->members[row->rank]->index << 32 |
			comm->members[row->peer]->index,
		.kind = (uint64_t)comm->size << 40 | (uint64_t)row->func << 32 | row->algo << 24 |
			row->proto << 16 | g_bit_storage(row->steps) << 8 |
			g_bit_storage(row->bytes / row->steps),
	};

	flow = g_hash_table_lookup(table, &wanted);
	if (flow)
		return flow;
	flow = g_memdup2(&wanted, sizeof(wanted));
	flow->uneven = row->func == NT_ALL_TO_ALL || strstr(nt_name(&nt_algos, row->algo), "TREE");
	flow->stretches = g_hash_table_size(table) < MOST_TRACED_FLOWS
				  ? g_new0(struct amount, STRETCHES)
				  : NULL;
	g_hash_table_add(table, flow);
	return flow;
}

static bool has_trace(const struct comm *comm, int member)
{
	return member >= 0 && member < comm->size && comm->members[member];
}

static void on_transfers(void *data, const struct rank *rank, const struct nt_transfer *rows,
			 size_t count)
{
	const struct flows *flows = data;

	for (const struct nt_transfer *row = rows; row < rows + count; row++) {
		const struct membership *own =
			row->is_send ? rank_membership(rank, row->comm) : NULL;
		struct flow *flow;

		if (!own || !row->steps || row->open_steps || row->busy_ns <= 0 ||
		    row->bytes / row->steps < SMALLEST_STEP || !has_trace(own->comm, row->rank) ||
		    !has_trace(own->comm, row->peer))
			continue;
		flow = flow_of(flows->by_rank[rank->index], own->comm, row);
		flow->bytes += row->bytes;
		flow->busy_ns += row->busy_ns;
		flow->steps += row->steps;
		if (flow->stretches) {
			struct amount *stretch =
				&flow->stretches[window_of(&flows->windows,
							   row->start_ns + row->duration_ns) /
						 (WINDOWS / STRETCHES)];

			stretch->bytes += row->bytes;
			stretch->busy_ns += row->busy_ns;
		}
	}
}

static void carry_flow(Parcel *parcel, void *item, void *unused)
{
	struct flow *flow = item;

	flow->stretches = carry_block(parcel, flow->stretches, sizeof(struct amount[STRETCHES]));
}

static void carry_flows(Parcel *parcel, void *data, const struct rank *rank)
{
	carry_set(parcel, ((struct flows *)data)->by_rank[rank->index], sizeof(struct flow),
		  carry_flow, NULL);
}

static void flows_free(void *data)
{
	struct flows *flows = data;

	for (unsigned r = 0; r < flows->launch->ranks->len; r++)
		g_hash_table_unref(flows->by_rank[r]);
	g_free(flows->by_rank);
	g_free(flows);
}

static struct visitor begin_for_lead(const struct launch *launch)
{
	return slow_links_begin(launch, &(struct windows){ 0 });
}

const struct visitor_kind slow_links_kind = { begin_for_lead, flows_free, carry_flows };

struct visitor slow_links_begin(const struct launch *launch, const struct windows *windows)
{
	struct flows *flows = g_new(struct flows, 1);

	*flows = (struct flows){ launch, *windows, g_new(GHashTable *, launch->ranks->len) };
	for (unsigned r = 0; r < launch->ranks->len; r++)
		flows->by_rank[r] = g_hash_table_new_full(flow_hash, same_flow, flow_free, NULL);
	return (struct visitor){ flows, .transfers = on_transfers, .kind = &slow_links_kind,
				 .setup = &flows->windows, .setup_size = sizeof(*windows) };
}

static int by_kind(const void *left, const void *right)
{
	const struct flow *a = *(struct flow *const *)left, *b = *(struct flow *const *)right;

	return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->link, b->link);
}

static int by_link(const void *left, const void *right)
{
	const struct flow *a = *(struct flow *const *)left, *b = *(struct flow *const *)right;

	return ORDER(a->link, b->link);
}

static void find_usual_rates(struct flow **flows, unsigned count)
{
	g_autofree double *rates = g_new0(double, 2 * count);

	for (unsigned i = 0; i < count; i++)
		rates[i] = flows[i]->bytes / flows[i]->busy_ns;
	if (count > 1)
		medians_of_others(rates, count, rates + count);
	for (unsigned i = 0; i < count; i++) {
		flows[i]->usual_rate = count > 1 ? rates[count + i] : NAN;
		flows[i]->others = count - 1;
	}
}

struct slow_link {
	const struct rank *sender, *receiver;
	double rate, usual_rate, lost_ns;
	int64_t since_ns, until_ns;
	unsigned others;
};

/* A link's time and the time that others would have taken, by stretch and then in all. */
struct account {
	double bytes[STRETCHES + 1], busy_ns[STRETCHES + 1], usual_ns[STRETCHES + 1];
	double steps, even_ns;
	unsigned others;
};

static void enter(struct account *account, unsigned index, double bytes, double busy_ns,
		  double usual_rate)
{
	account->bytes[index] += bytes;
	account->busy_ns[index] += busy_ns;
	account->usual_ns[index] += bytes / usual_rate;
}

static void sum_up(struct flow **flows, unsigned count, struct account *account)
{
	for (unsigned i = 0; i < count; i++) {
		const struct flow *flow = flows[i];

		if (isnan(flow->usual_rate))
			continue;
		for (unsigned s = 0; flow->stretches && s < STRETCHES; s++)
			enter(account, s, flow->stretches[s].bytes, flow->stretches[s].busy_ns,
			      flow->usual_rate);
		enter(account, STRETCHES, flow->bytes, flow->busy_ns, flow->usual_rate);
		account->steps += flow->steps;
		account->even_ns += flow->uneven ? 0 : flow->bytes / flow->usual_rate;
		account->others = MAX(account->others, flow->others);
	}
}

static bool judge(const struct flows *flows, const struct account *account, struct slow_link *link)
{
	double slow = 2 * account->even_ns > account->usual_ns[STRETCHES] && account->others > 1
			      ? SLOW
			      : SLOW_IF_UNEVEN;
	double slowness[STRETCHES], bytes = 0, busy_ns = 0, usual_ns = 0;
	int64_t width_ns = flows->windows.width_ns * (WINDOWS / STRETCHES);
	unsigned places[STRETCHES + 1], count = 0;
	struct spell spell = { 0, 1 };

	for (unsigned s = 0; s < STRETCHES; s++) {
		if (account->usual_ns[s] > 0) {
			places[count] = s;
			slowness[count++] = log(account->busy_ns[s] / account->usual_ns[s]);
		}
	}
	if (count < 3) {
		places[0] = STRETCHES;
		count = account->busy_ns[STRETCHES] > slow * account->usual_ns[STRETCHES];
	} else if (!spell_find(slowness, count, log(slow), noise_of(slowness, count), 3, &spell)) {
		return false;
	}
	for (unsigned i = spell.first; count && i < spell.end; i++) {
		bytes += account->bytes[places[i]];
		busy_ns += account->busy_ns[places[i]];
		usual_ns += account->usual_ns[places[i]];
	}
	link->rate = bytes / busy_ns;
	link->usual_rate = bytes / usual_ns;
	link->lost_ns = busy_ns - usual_ns;
	link->since_ns = flows->windows.start_ns + places[spell.first] % STRETCHES * width_ns;
	link->until_ns = spell.end + 2 < count
				 ? flows->windows.start_ns + (places[spell.end - 1] + 1) * width_ns
				 : 0;
	link->others = account->others;
	return link->lost_ns >= LEAST_LOSS_NS &&
	       account->steps * bytes / account->bytes[STRETCHES] >= FEWEST_STEPS;
}

static int worst_first(const void *a, const void *b)
{
	return ORDER(((const struct slow_link *)b)->lost_ns,
		     ((const struct slow_link *)a)->lost_ns);
}

static bool touches(const struct slow_link *link, unsigned host)
{
	return link->sender->host_index == host || link->receiver->host_index == host;
}

static unsigned links_touching(GArray *links, unsigned host)
{
	unsigned count = 0;

	for (unsigned i = 0; i < links->len; i++)
		count += touches(&g_array_index(links, struct slow_link, i), host);
	return count;
}

/* Removes the links that touch the host, and returns the worst that leaves it, or else the worst.
 */
static struct slow_link take_links(GArray *links, unsigned host)
{
	struct slow_link worst = g_array_index(links, struct slow_link, 0);

	for (unsigned i = links->len; i-- > 0;) {
		const struct slow_link *link = &g_array_index(links, struct slow_link, i);

		if (!touches(link, host))
			continue;
		worst = link->sender->host_index == host ? *link : worst;
		g_array_remove_index(links, i);
	}
	return worst;
}

/* The end that more of the slow links share is the one at fault. */
static void report(const struct launch *launch, GArray *links, GPtrArray *findings)
{
	const struct slow_link *first = &g_array_index(links, struct slow_link, 0);
	unsigned at_sender = links_touching(links, first->sender->host_index),
		 at_receiver = links_touching(links, first->receiver->host_index);
	const struct rank *suspect = at_receiver > at_sender ? first->receiver : first->sender;
	unsigned related = MAX(at_sender, at_receiver) - 1;
	struct slow_link link = take_links(links, suspect->host_index);
	struct finding *finding =
		finding_add(findings, "slow_link", SEVERITY_WARNING, launch, link.sender);
	g_autofree char *from = rank_words(link.sender, true),
			*to = rank_words(link.receiver, true);

	finding_set_peer(finding, link.receiver);
	finding->since_ns = link.since_ns;
	finding->until_ns = link.until_ns;
	finding->exclude_host = link.sender->host_index == suspect->host_index;
	finding->exclude_peer_host = !finding->exclude_host;
	finding->summary = g_strdup_printf(
		"The link from %s to %s runs at %.3g GB/s, %.0f%% of the others' rate, since %s.",
		from, to, link.rate, 100 * link.rate / link.usual_rate,
		text_time(link.since_ns).text);
	finding_evidence(
		finding,
		"Sends of the same size and protocol reach %.3g GB/s on %u other link%s (median).",
		link.usual_rate, link.others, text_plural(link.others));
	if (related)
		finding_evidence(finding, "%u more of the links to or from %s are slow too.",
				 related, suspect->host);
	if (at_sender == at_receiver)
		finding_evidence(finding,
				 "The fault may be at either end, or on the path between them.");
	finding_set_loss(finding, launch, link.lost_ns);
	finding->next_step = g_strdup_printf(
		"Check the port's rate and error counters (ibstat, perfquery) and the cable on %s, "
		"then on %s.",
		suspect->host, finding->exclude_host ? link.receiver->host : link.sender->host);
}

/* On sockets, time on the wire includes waiting for a late receiver. */
static bool is_its_receivers_doing(const struct slow_link *link, GPtrArray *findings)
{
	for (unsigned f = 0; f < findings->len; f++) {
		const struct finding *finding = findings->pdata[f];

		if (finding->rank == link->receiver->number &&
		    link->lost_ns < 1.5 * finding->lost_ns)
			return true;
	}
	return false;
}

static GPtrArray *compared_flows(const struct flows *flows)
{
	GPtrArray *all = g_ptr_array_new();
	GHashTableIter iterator;
	void *flow;

	for (unsigned r = 0; r < flows->launch->ranks->len; r++)
		for (g_hash_table_iter_init(&iterator, flows->by_rank[r]);
		     g_hash_table_iter_next(&iterator, &flow, NULL);)
			g_ptr_array_add(all, flow);
	g_ptr_array_sort(all, by_kind);
	for (unsigned first = 0, end = 0; first < all->len; first = end) {
		while (end < all->len && ((struct flow *)all->pdata[end])->kind ==
						 ((struct flow *)all->pdata[first])->kind)
			end++;
		find_usual_rates((struct flow **)all->pdata + first, end - first);
	}
	g_ptr_array_sort(all, by_link);
	return all;
}

void slow_links_end(void *data, GPtrArray *findings)
{
	struct flows *flows = data;
	g_autoptr(GPtrArray) all = compared_flows(flows);
	g_autoptr(GArray) slow = g_array_new(FALSE, FALSE, sizeof(struct slow_link));
	GPtrArray *ranks = flows->launch->ranks;

	for (unsigned first = 0, end = 0; first < all->len; first = end) {
		uint64_t key = ((struct flow *)all->pdata[first])->link;
		struct slow_link link = { ranks->pdata[key >> 32], ranks->pdata[(uint32_t)key] };
		struct account account = { 0 };

		while (end < all->len && ((struct flow *)all->pdata[end])->link == key)
			end++;
		sum_up((struct flow **)all->pdata + first, end - first, &account);
		if (judge(flows, &account, &link) && !is_its_receivers_doing(&link, findings))
			g_array_append_val(slow, link);
	}
	g_array_sort(slow, worst_first);
	for (unsigned reported = 0; slow->len && reported < MOST_FINDINGS; reported++)
		report(flows->launch, slow, findings);
	if (slow->len)
		finding_evidence(findings->pdata[findings->len - 1],
				 "%u more links are slow, which points at the fabric; 'ncclana "
				 "stats --all' lists every link.",
				 slow->len);
	flows_free(flows);
}
