/* Where every member with a trace has arrived, the wait is for one without. */
#include "analyzer/diagnose/hang.h"
#include "analyzer/text/units.h"

static const char *host_of(const struct launch *launch, const struct comm *comm, int member)
{
	if (comm->members[member])
		return comm->members[member]->host;
	for (unsigned a = 0; a < launch->absentees->len && comm->numbers[member] >= 0; a++)
		if (g_array_index(launch->absentees, struct absentee, a).number ==
		    comm->numbers[member])
			return g_array_index(launch->absentees, struct absentee, a).host;
	return NULL;
}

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

/* A recorder that dropped records, or that only sampled, may have lost just this operation. */
static bool trace_is_only_unreliable(const Waits *waits, const struct rank *rank)
{
	return rank && !waits->waiters[rank->index].is_cut;
}

static void name_one(struct finding *finding, const struct rank *rank, const char *what)
{
	g_autofree char *where =
		finding->host ? g_strdup_printf(" (%s)", finding->host) : g_strdup("");

	finding->rank = g_array_index(finding->ranks, int, 0);
	finding->gpu_uuid = rank ? g_strdup(rank->gpu_uuid) : NULL;
	finding->summary =
		g_strdup_printf("Rank %d%s, whose trace is %s, is the only member not seen in %s.",
				finding->rank, where, rank ? "cut short" : "missing", what);
}

unsigned find_untraced_ranks(const Waits *waits, GPtrArray *findings)
{
	const struct blockage *blockage = first_blockage(waits);

	if (!blockage)
		return 0;

	const struct comm *comm = blockage->operation.comm;
	const int *members = (const int *)blockage->members[NO_TRACE]->data;
	unsigned count = blockage->members[NO_TRACE]->len;
	struct finding *finding =
		finding_add(findings, "missing_rank", SEVERITY_CRITICAL, waits->launch, NULL);
	g_autofree char *what = operation_words(&blockage->operation);
	const char *host = host_of(waits->launch, comm, members[0]);
	bool decided = !rank_fact(blockage->first_rank, "extracted_ranks");

	for (unsigned i = 0; i < count; i++) {
		host = g_strcmp0(host, host_of(waits->launch, comm, members[i])) == 0 ? host : NULL;
		decided &= !trace_is_only_unreliable(waits, comm->members[members[i]]);
		if (comm->numbers[members[i]] >= 0)
			g_array_append_vals(finding->ranks, &comm->numbers[members[i]], 1);
	}
	finding_set_comm(finding, comm);
	finding->since_ns = blockage->since_ns;
	finding->host = decided ? g_strdup(host) : NULL;
	finding->exclude_host = decided;
	if (decided && count == 1 && finding->ranks->len == 1) {
		name_one(finding, comm->members[members[0]], what);
	} else {
		g_autofree char *ranges = text_ranges(finding->ranks, 8);

		finding->kind = decided ? finding->kind : "hang";
		finding->summary =
			g_strdup_printf("The job hung in %s. The traces cannot tell why: those of "
					"%u member%s%s%s%s are missing or incomplete.",
					what, count, text_plural(count), *ranges ? " (ranks " : "",
					ranges, *ranges ? ")" : "");
	}
	finding->next_step =
		g_strdup("Fetch the missing traces if they exist. If not, the process or its host "
			 "probably died: see the scheduler's log and dmesg there.");
	cite_blockage(finding, waits, blockage);
	return 1;
}
