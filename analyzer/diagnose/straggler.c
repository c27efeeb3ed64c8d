/* From the ranks that lag in some communicator to the few findings that explain them. */
#include "analyzer/diagnose/slowness.h"
#include "analyzer/diagnose/stages.h"
#include "analyzer/run/keys.h"
#include "analyzer/run/limits.h"
#include "analyzer/text/units.h"

#include <math.h>

#define WARM_UP_NS (60 * SECOND_NS)

/* More ranks than this that lag alike have one cause, which need not be any of them. */
enum { FEW = 4 };

static struct laggard *laggard_at(GArray *laggards, unsigned index)
{
	return &g_array_index(laggards, struct laggard, index);
}

static bool overlap(const struct spell *a, const struct spell *b)
{
	return a->first < b->end && b->first < a->end;
}

static int worst_first(const void *left, const void *right)
{
	const struct laggard *a = left, *b = right;

	if (a->waits_elsewhere != b->waits_elsewhere)
		return a->waits_elsewhere - b->waits_elsewhere;
	return a->lost_ns != b->lost_ns ? ORDER(b->lost_ns, a->lost_ns)
					: a->rank->number - b->rank->number;
}

static bool is_member(const struct comm *comm, const struct rank *rank)
{
	for (unsigned i = 0; comm && i < rank->memberships->len; i++)
		if (g_array_index(rank->memberships, struct membership, i).comm == comm)
			return true;
	return false;
}

/* Issue times do not show own time, so there a peer of another laggard counts as its victim. */
static bool is_victim(GArray *laggards, const struct laggard *laggard, const unsigned *roles)
{
	if (laggard->by_issue_times && roles[laggard->rank->index] && !laggard->in_every_layer)
		return true;
	for (unsigned i = 0; i < laggards->len; i++) {
		const struct laggard *other = laggard_at(laggards, i);

		if (other->rank == laggard->rank || !overlap(&other->spell, &laggard->spell))
			continue;
		if (laggard->waits_elsewhere && !other->waits_elsewhere)
			return true;
		if (laggard->by_issue_times && other->comm != laggard->comm &&
		    is_member(other->comm, laggard->rank))
			return true;
	}
	return false;
}

static GArray *causes_among(GArray *laggards, const unsigned *roles)
{
	GArray *causes = g_array_new(FALSE, FALSE, sizeof(struct laggard));
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

	g_array_sort(laggards, worst_first);
	for (unsigned i = 0; i < laggards->len; i++) {
		const struct laggard *laggard = laggard_at(laggards, i);

		if (laggard->lost_ns >= LEAST_LOSS_NS && !laggard->serves &&
		    !is_victim(laggards, laggard, roles) &&
		    g_hash_table_add(named, (void *)laggard->rank))
			g_array_append_vals(causes, laggard, 1);
	}
	return causes;
}

static bool lag_alike(const struct laggard *a, const struct laggard *b)
{
	return fabs(a->spell.level - b->spell.level) < 0.2 * a->spell.level &&
	       ABS((int)a->spell.first - (int)b->spell.first) <=
		       2 + (int)(a->spell.end - a->spell.first) / 8;
}

/* Whether their own times were compared directly, so that neither can hide a wait for the other. */
static bool meet_in_sight(const Timelines *timelines, const struct laggard *a,
			  const struct laggard *b)
{
	const struct timeline *timeline = &timelines->ranks[a->rank->index];
	bool small_comm = false;

	for (unsigned c = 0; c < a->rank->memberships->len; c++) {
		const struct share *share = timeline->shares[c];

		if (!share || !is_member(share->comm, b->rank))
			continue;
		if (share->untimed > share->timed / 8 + FEWEST_PERIODS && share->comm != a->comm &&
		    !a->by_issue_times)
			return false;
		small_comm |= share->comm->hosts == 1 || share->comm == a->comm;
	}
	return small_comm || a->rank->host_index != b->rank->host_index;
}

/* Moves the first cause, and those that cannot be told from it, out of `causes`. */
static GPtrArray *take_group(const Timelines *timelines, GArray *causes)
{
	struct laggard first = *laggard_at(causes, 0);
	GPtrArray *ranks = g_ptr_array_new();
	unsigned alike = 0, on_its_host = 0, host_ranks = 0;

	for (unsigned i = 0; i < causes->len; i++) {
		alike += lag_alike(&first, laggard_at(causes, i));
		on_its_host += lag_alike(&first, laggard_at(causes, i)) &&
			       laggard_at(causes, i)->rank->host_index == first.rank->host_index;
	}
	for (unsigned r = 0; r < timelines->launch->ranks->len; r++)
		host_ranks += timelines->ranks[r].rank->host_index == first.rank->host_index;
	for (unsigned i = causes->len; i-- > 0;) {
		const struct laggard *other = laggard_at(causes, i);
		bool with_its_host = other->rank->host_index == first.rank->host_index &&
				     on_its_host >= MIN(host_ranks, 3);

		if (i && !(lag_alike(&first, other) && (alike > FEW || with_its_host ||
							!meet_in_sight(timelines, &first, other))))
			continue;
		g_ptr_array_insert(ranks, 0, (void *)other->rank);
		g_array_remove_index(causes, i);
	}
	return ranks;
}

/* The same place in most like communicators, as when each group's first rank has extra work. */
static bool is_in_every_replica(const struct launch *launch, GArray *causes,
				const struct laggard *laggard)
{
	unsigned like_comms = 0, like_laggards = 0;

	for (unsigned c = 0; laggard->comm && c < launch->comms->len; c++) {
		const struct comm *comm = launch->comms->pdata[c];

		like_comms +=
			comm->size == laggard->comm->size && comm->hosts == laggard->comm->hosts;
	}
	for (unsigned i = 0; laggard->comm && i < causes->len; i++) {
		const struct laggard *other = laggard_at(causes, i);

		like_laggards += other->comm && other->comm->size == laggard->comm->size &&
				 other->comm_rank == laggard->comm_rank && other->in_every_layer &&
				 lag_alike(laggard, other);
	}
	return like_laggards > 2 && 4 * like_laggards >= 3 * like_comms;
}

/* Of the lateness with which its kernels started, the part with which its host issued them. */
static double host_part(const Periods *periods, const struct laggard *laggard)
{
	const struct window *windows = periods->timelines->ranks[laggard->rank->index].windows;
	double late_ns = 0, issued_late_ns = 0;

	for (unsigned w = periods->edges[laggard->spell.first];
	     w < periods->edges[laggard->spell.end]; w++) {
		late_ns += windows[w].late_ns;
		issued_late_ns += windows[w].issued_late_ns;
	}
	if (laggard->by_issue_times)
		return 1;
	return late_ns > laggard->lost_ns / 4 ? issued_late_ns / late_ns : NAN;
}

static void describe(struct finding *finding, const Periods *periods, const struct laggard *laggard,
		     GPtrArray *ranks)
{
	double host = host_part(periods, laggard), share = laggard->spell.level;
	g_autofree char *who =
		ranks->len > 1 ? describe_ranks(ranks) : rank_words(laggard->rank, true);
	g_autofree char *where = laggard->comm ? comm_words(laggard->comm) : NULL;
	g_autofree char *amount =
		isnan(periods->step_ns)
			? g_strdup_printf("%.0f%% of the time", 100 * share)
			: g_strdup_printf("%s a step (%.0f%%)",
					  text_duration(share * periods->step_ns).text,
					  100 * share);
	bool from_the_start = lags_from_the_start(laggard);

	finding->summary = g_strdup_printf(
		"%s %s slow%s and keep%s the others waiting %s, %s%s%s%s.", capitalised(who),
		ranks->len > 1 ? "are" : "is",
		isnan(host)  ? ""
		: host > 0.5 ? " on the host"
			     : " on the GPU",
		ranks->len > 1 ? "" : "s", amount, from_the_start ? "from the start" : "since ",
		from_the_start ? "" : text_time(finding->since_ns).text,
		finding->until_ns ? " until " : "",
		finding->until_ns ? text_time(finding->until_ns).text : "");
	if (laggard->by_issue_times)
		finding_evidence(
			finding,
			"It issues its calls that much later than the other members of %s.", where);
	else if (where)
		finding_evidence(finding,
				 "It spends that much more time outside NCCL than the other "
				 "members of %s, and they spend it waiting there.",
				 where);
	else
		finding_evidence(finding, "It spends that much more time outside NCCL than the "
					  "pipeline's other stages. It has no replica to compare "
					  "with, so more work would look the same.");
	if (!isnan(host) && !laggard->by_issue_times)
		finding_evidence(finding, host > 0.5 ? "Its host issues the calls late, and its "
						       "GPU starts them as promptly as the others'."
						     : "Its host issues the calls on time, and its "
						       "GPU starts them late.");
}

static const char *next_step(const Periods *periods, const struct laggard *laggard, bool warm_up)
{
	if (warm_up)
		return "Nothing, unless it comes back.";
	if (host_part(periods, laggard) > 0.5)
		return "Profile that process (py-spy, top): data loading, garbage collection, CPU "
		       "affinity, or another process on the host.";
	return "Check that GPU's clocks, temperature and other processes (nvidia-smi -q), and "
	       "whether the rank gets more work. If not, restart without the host.";
}

/* 0 if it lasts. */
static int64_t end_of_lag_ns(const Periods *periods, const struct laggard *laggard)
{
	return laggard->spell.end + 2 < laggard->seen.end
		       ? period_start_ns(periods, laggard->spell.end)
		       : 0;
}

/* Ranks compile and allocate at different speeds, so a lag that the start-up outgrows is no fault.
 */
static bool is_warm_up(const Periods *periods, const struct laggard *laggard)
{
	const struct rank *first = periods->timelines->launch->ranks->pdata[0];
	int64_t until_ns = end_of_lag_ns(periods, laggard);

	return periods->timelines->windows.start_ns <= first->start_ns &&
	       lags_from_the_start(laggard) && until_ns && until_ns - first->start_ns <= WARM_UP_NS;
}

/* A server's first rank awaits the requests, while the others wait for it in the next collective.
 */
static bool may_await_requests(const Periods *periods, const struct laggard *laggard)
{
	return laggard->comm && laggard->comm_rank == 0 && laggard->spell.level > 0.5 &&
	       host_part(periods, laggard) > 0.5;
}

static void report(const Periods *periods, const struct laggard *laggard, GPtrArray *ranks,
		   bool by_design, GPtrArray *findings)
{
	const struct launch *launch = periods->timelines->launch;
	bool warm_up = is_warm_up(periods, laggard), is_fault = !by_design && !warm_up;
	bool may_serve = is_fault && may_await_requests(periods, laggard);
	struct finding *finding =
		finding_add(findings, by_design ? "imbalance" : "straggler",
			    is_fault ? SEVERITY_WARNING : SEVERITY_INFO, launch, laggard->rank);

	finding_set_comm(finding, laggard->comm);
	finding_set_ranks(finding, ranks);
	finding->since_ns = period_start_ns(periods, laggard->spell.first);
	finding->until_ns = end_of_lag_ns(periods, laggard);
	finding->next_step = g_strdup(next_step(periods, laggard, warm_up));
	/* A stage that was always slow, and has no replica, may just have more work. */
	finding->exclude_host = is_fault && !may_serve && ranks_share_a_host(ranks) &&
				(laggard->comm || !lags_from_the_start(laggard));
	describe(finding, periods, laggard, ranks);
	if (ranks->len > 1) {
		finding_name_no_rank(finding, ranks_share_a_host(ranks));
		finding_evidence(finding, by_design ? "They have the same place in every replica, "
						      "so no machine is at fault."
						    : "They lag alike. If they also wait for each "
						      "other outside NCCL, only one of them need "
						      "be slow, and the trace cannot tell which.");
	}
	if (may_serve)
		finding_evidence(finding,
				 "The trace cannot tell this from a server whose first rank "
				 "awaits requests, so no host is excluded.");
	if (warm_up)
		finding_evidence(finding,
				 "It began with the job and was over within a minute, as a "
				 "warm-up is.");
	finding_set_loss(finding, launch, laggard->lost_ns);
	if (!laggard->by_issue_times)
		finding_evidence(finding, "Where the others compute while their kernels wait, as "
					  "under DDP, the step lost less than that.");
}

void find_stragglers(const Timelines *timelines, const Steps *steps, GPtrArray *findings)
{
	const struct launch *launch = timelines->launch;
	g_autoptr(GArray) laggards = g_array_new(FALSE, FALSE, sizeof(struct laggard));
	g_autofree unsigned *roles = pipeline_roles(timelines, steps);
	Periods periods;

	periods_make(&periods, timelines, steps);
	for (unsigned c = 0; c < launch->comms->len; c++) {
		laggards_by_gpu_times(&periods, launch->comms->pdata[c], roles, laggards);
		laggards_by_issue_times(&periods, launch->comms->pdata[c], roles, laggards);
	}
	compare_stages(&periods, roles, laggards, findings);

	g_autoptr(GArray) causes = causes_among(laggards, roles);

	while (causes->len) {
		struct laggard first = *laggard_at(causes, 0);
		bool by_design = is_in_every_replica(launch, causes, &first);
		g_autoptr(GPtrArray) ranks = take_group(timelines, causes);

		report(&periods, &first, ranks, by_design, findings);
	}
}
