/* Where every member with a trace has arrived, the wait is for one without. */
#include "analyzer/diagnose/hang.h"
#include "analyzer/text/units.h"

static bool awaits_only_the_untraced(const struct blockage *blockage)
{
	return blockage->is_reached && blockage->is_certain && !blockage->is_explained &&
	       blockage->members[NO_TRACE]->len && !blockage_awaits_someone(blockage);
}

/* The oldest such wait: an untraced rank may itself be a victim in a later one. */
static const struct blockage *first_blockage(const Waits *waits)
{
	const struct blockage *first = NULL;

	for (unsigned b = 0; b < waits->blockages->len; b++) {
		const struct blockage *blockage = waits->blockages->pdata[b];

		if (awaits_only_the_untraced(blockage) &&
		    (!first || blockage->since_ns < first->since_ns))
			first = blockage;
	}
	return first;
}

/* Any rank that cannot be seen may be waiting for another such, so all of them are candidates. */
struct candidates {
	unsigned count;
	const char *host; /* if they are known to share one */
	const struct rank *cut;
};

static void add_candidate(struct candidates *candidates, GArray *numbers, int number,
			  const char *host)
{
	candidates->host =
		!candidates->count++ || g_strcmp0(candidates->host, host) == 0 ? host : NULL;
	if (number >= 0)
		g_array_append_val(numbers, number);
}

static struct candidates find_candidates(const Waits *waits, GArray *numbers)
{
	const struct launch *launch = waits->launch;
	struct candidates candidates = { 0 };

	for (unsigned a = 0; a < launch->absentees->len; a++) {
		const struct absentee *absentee =
			&g_array_index(launch->absentees, struct absentee, a);

		add_candidate(&candidates, numbers, absentee->number, absentee->host);
	}
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		if (!waits->waiters[r].is_cut)
			continue;
		candidates.cut = launch->ranks->pdata[r];
		add_candidate(&candidates, numbers, candidates.cut->number, candidates.cut->host);
	}
	return candidates;
}

/* A recorder that dropped records, or that only sampled, may have lost just this operation. */
static bool has_unreliable_member(const Waits *waits, const struct blockage *blockage)
{
	g_autoptr(GPtrArray) ranks = blockage_ranks(blockage, NO_TRACE);

	for (unsigned r = 0; r < ranks->len; r++)
		if (!waits->waiters[((struct rank *)ranks->pdata[r])->index].is_cut)
			return true;
	return rank_fact(blockage->first_rank, "extracted_ranks");
}

unsigned find_untraced_ranks(const Waits *waits, GPtrArray *findings)
{
	const struct blockage *blockage = first_blockage(waits);

	if (!blockage)
		return 0;

	bool unreliable = has_unreliable_member(waits, blockage);
	struct finding *finding = finding_add(findings, unreliable ? "hang" : "missing_rank",
					      SEVERITY_CRITICAL, waits->launch, NULL);
	struct candidates candidates =
		unreliable ? (struct candidates){ 0 } : find_candidates(waits, finding->ranks);
	g_autofree char *what = operation_words(&blockage->operation),
			*ranges = text_ranges(finding->ranks, 8);
	g_autofree char *where =
		candidates.host ? g_strdup_printf(" (%s)", candidates.host) : g_strdup("");

	finding_set_comm(finding, blockage->operation.comm);
	finding->since_ns = blockage->since_ns;
	finding->host = g_strdup(candidates.host);
	finding->exclude_host = true;
	if (candidates.count == 1 && finding->ranks->len == 1) {
		finding->rank = g_array_index(finding->ranks, int, 0);
		finding->gpu_uuid = candidates.cut ? g_strdup(candidates.cut->gpu_uuid) : NULL;
		finding->summary = g_strdup_printf(
			"Rank %d%s, whose trace is %s, is the only member not seen in %s.",
			finding->rank, where, candidates.cut ? "cut short" : "missing", what);
	} else if (*ranges) {
		finding->summary =
			g_strdup_printf("The job hung in %s, waiting for one or more of ranks "
					"%s%s, whose traces are missing or cut short.",
					what, ranges, where);
	} else {
		finding->summary = g_strdup_printf("The job hung in %s. The traces cannot tell "
						   "why: some members' are missing or incomplete.",
						   what);
	}
	finding->next_step =
		g_strdup("Fetch the missing traces if they exist. If not, the process or its host "
			 "probably died: see the scheduler's log and dmesg there.");
	cite_blockage(finding, waits, blockage);
	return 1;
}
