#include "analyzer/diagnose/hang.h"

#include "analyzer/run/limits.h"
#include "analyzer/text/units.h"

void cite_blockage(struct finding *finding, const Waits *waits, const struct blockage *blockage)
{
	g_autoptr(GPtrArray) inside = blockage_ranks(blockage, INSIDE);
	g_autofree char *who = describe_ranks(inside);
	g_autofree char *what = operation_words(&blockage->operation);
	unsigned held_up = 0;

	if (inside->len && rank_fact(blockage->first_rank, "ends_in_dump"))
		finding_evidence(finding, "%s had not finished %s.", capitalised(who), what);
	else if (inside->len)
		finding_evidence(finding, "%s waited in %s for %s, from %s.", capitalised(who),
				 what, text_duration(blockage->waited_ns).text,
				 text_time(blockage->since_ns).text);
	for (const struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++)
		held_up += waiter->blockages->len && waiter->waited_ns >= LONG_WAIT_NS &&
			   !g_ptr_array_find(waiter->blockages, blockage, NULL);
	if (held_up)
		finding_evidence(finding, "%u more rank%s waited in other operations.", held_up,
				 text_plural(held_up));
}

/* The rank that has waited longest, beyond anything in its past. */
static const struct waiter *longest_waiter(const Waits *waits)
{
	const struct waiter *longest = NULL;

	for (const struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++) {
		int64_t usual_ns =
			MAX(waiter->tail->longest_pause_ns, waiter->tail->longest_operation_ns);

		if (waiter->first && waiter->first->row.status >= NT_CALLED &&
		    waiter->waited_ns >= MAX(LONG_WAIT_NS, MAX(usual_ns, waits->step_ns) * 3 / 2) &&
		    (!longest || waiter->since_ns < longest->since_ns))
			longest = waiter;
	}
	return longest;
}

static void admit_ignorance(const Waits *waits, GPtrArray *findings)
{
	const struct waiter *waiter = longest_waiter(waits);

	if (!waiter)
		return;

	struct finding *finding =
		finding_add(findings, "hang", SEVERITY_CRITICAL, waits->launch, NULL);
	g_autofree char *what = operation_words(waiter->first);

	finding_set_comm(finding, waiter->first->comm);
	finding->since_ns = waiter->since_ns;
	finding->summary = g_strdup_printf(
		"The job hung at %s, and the traces cannot tell which rank is at fault.", what);
	if (waiter->first_not_started)
		finding_evidence(finding,
				 "No GPU started it in %s, so they are all held up by work or "
				 "traffic that is not NCCL's.",
				 text_duration(waiter->waited_ns).text);
	else if (waiter->first->row.status == NT_CALLED)
		finding_evidence(finding, "NCCL was still setting up its connections, during which "
					  "it does not tell which peer it waits for.");
	else if (waiter->tail->had_gpu_times)
		finding_evidence(finding, "Every member started it, and no network send is stuck. "
					  "NCCL reports nothing about transfers inside a host.");
	else
		finding_evidence(finding, "Every member issued it, and without GPU times the trace "
					  "does not show whose kernel started.");
	if (waiter->blockages->len)
		cite_blockage(finding, waits, waiter->blockages->pdata[0]);
	finding->next_step =
		g_strdup("Look for Xid errors in dmesg and NVLink errors (nvidia-smi nvlink -e) on "
			 "the members' hosts, and for errors in NCCL_DEBUG=WARN output.");
}

static void standing_free(void *data)
{
	struct standing *standing = data;

	g_ptr_array_unref(standing->ranks);
	g_free(standing->last_finished);
	g_free(standing->waits_in);
	g_free(standing);
}

/* Ranks in like communicators of a replicated job stand alike, so those are told by size alone. */
static char *place_words(const struct operation *operation, bool exact)
{
	if (!operation || !operation->comm)
		return NULL;
	if (exact)
		return operation_words(operation);
	return g_strdup_printf("%s #%" G_GUINT64_FORMAT " in a communicator of %d",
			       nt_name(&nt_funcs, operation->row.func), operation->row.seq,
			       operation->comm->size);
}

static char *finished_words(const struct tail *tail, bool exact)
{
	if (!tail->last_finished.comm && rank_fact(tail->rank, "ends_in_dump"))
		return g_strdup("(not in the dump)");
	return place_words(&tail->last_finished, exact);
}

static char *waiting_words(const struct waiter *waiter, bool exact)
{
	g_autofree char *place = place_words(waiter->first, exact);

	if (waiter->is_gone)
		return g_strdup("(its trace ends)");
	return place && waiter->first_not_started ? g_strconcat(place, ", not started", NULL)
						  : g_steal_pointer(&place);
}

static int by_fault_and_rank(const void *left, const void *right)
{
	const struct standing *a = *(struct standing *const *)left,
			      *b = *(struct standing *const *)right;

	if (a->at_fault != b->at_fault)
		return b->at_fault - a->at_fault;
	return ((struct rank *)a->ranks->pdata[0])->number -
	       ((struct rank *)b->ranks->pdata[0])->number;
}

static GPtrArray *fold_standings(const Waits *waits, const Diagnosis *diagnosis, bool exact)
{
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *standings = g_ptr_array_new_with_free_func(standing_free);

	for (const struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++) {
		bool at_fault = findings_name(diagnosis->findings, NULL, SEVERITY_CRITICAL,
					      waiter->tail->rank);
		g_autofree char *last = finished_words(waiter->tail, exact),
				*now = waiting_words(waiter, exact);
		char *key = g_strdup_printf("%d %s|%s", at_fault, last ? last : "", now ? now : "");
		struct standing *standing = g_hash_table_lookup(known, key);

		if (!standing) {
			standing = g_new(struct standing, 1);
			*standing = (struct standing){ g_ptr_array_new(), g_steal_pointer(&last),
						       g_steal_pointer(&now), at_fault };
			g_ptr_array_add(standings, standing);
		}
		g_hash_table_insert(known, key, standing);
		g_ptr_array_add(standing->ranks, (void *)waiter->tail->rank);
	}
	g_ptr_array_sort(standings, by_fault_and_rank);
	return standings;
}

static bool mismatch_explains(const Waits *waits)
{
	for (unsigned b = 0; b < waits->blockages->len; b++) {
		const struct blockage *blockage = waits->blockages->pdata[b];

		if (blockage->is_reached && blockage->is_explained)
			return true;
	}
	return false;
}

void explain_hang(const Waits *waits, Diagnosis *diagnosis)
{
	enum { FEW_ROWS = 6 };
	GPtrArray *findings = diagnosis->findings;
	unsigned causes;

	if (!waits->hang_ns)
		return;
	causes = find_missing_ranks(waits, findings) + find_stalled_links(waits, findings) +
		 mismatch_explains(waits);
	/* A rank that cannot be seen may be a victim too, so these come only where nothing else
	 * does. */
	if (!causes && !find_untraced_ranks(waits, findings) && !find_deadlock(waits, findings) &&
	    !find_busy_ranks(waits, findings))
		admit_ignorance(waits, findings);
	if (!findings_reach(findings, SEVERITY_WARNING))
		return;
	if (findings_reach(findings, SEVERITY_CRITICAL))
		diagnosis->hang_ns = waits->hang_ns;
	g_ptr_array_unref(diagnosis->standings);
	diagnosis->standings = fold_standings(waits, diagnosis, true);
	if (diagnosis->standings->len > FEW_ROWS) {
		g_ptr_array_unref(diagnosis->standings);
		diagnosis->standings = fold_standings(waits, diagnosis, false);
	}
}
