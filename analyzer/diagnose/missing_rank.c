#include "analyzer/diagnose/hang.h"
#include "analyzer/run/limits.h"
#include "analyzer/text/units.h"

/* More ranks than this with one symptom have one cause, which need not be any of them. */
enum { FEW = 4 };

#define BUSY_TOO_LONG_NS (30 * SECOND_NS)

/* Just under the ten minutes after which PyTorch gives up, so no healthy job pauses for longer. */
#define AWAY_TOO_LONG_NS (570 * SECOND_NS)

enum symptom {
	DIED,
	EXITED,
	STAYED_AWAY,
	STILL_AWAY,
	MAY_BE_PAUSED,
	NEVER_LAUNCHED,
	NEVER_STARTED,
	NEVER_FINISHED,
	PAUSED,
	BUSY,
	SYMPTOMS
};

static const char find_where_it_is_stuck[] =
	"Find where that process is stuck outside NCCL (py-spy dump, gdb): data loading, a file "
	"system, a lock, or a branch that skips the call.";

static const struct {
	const char *deed; /* of the ranks, and then the operation */
	const char *next_step;
	bool exclude_host;
} symptoms[SYMPTOMS] = {
	[DIED] = { "%s stopped writing, killed or frozen, while the others waited in %s.",
		   "Look for the cause on that host: dmesg (out of memory, Xid), and the rank's "
		   "own log. Restart without it.",
		   true },
	[EXITED] = { "%s had shut NCCL down or exited, and never called %s.",
		     "Read the end of that rank's log: it met an error, or ran out of data before "
		     "the others." },
	[STAYED_AWAY] = { "%s stayed alive but never called %s.", find_where_it_is_stuck, true },
	[STILL_AWAY] = { "%s stayed alive but never called %s.", find_where_it_is_stuck },
	[MAY_BE_PAUSED] = { "The trace ends while %s had not yet called %s. It cannot tell a hang "
			    "from a checkpoint or an idle server.",
			    "Nothing, if the job was stopped during a checkpoint or while idle; "
			    "that rank's log will tell. Otherwise find where it is stuck outside "
			    "NCCL (py-spy dump, gdb)." },
	[NEVER_LAUNCHED] = { "%s called %s, but NCCL never launched it.",
			     "It is stuck setting up connections. Run with NCCL_DEBUG=INFO and "
			     "check that host's network.",
			     true },
	[NEVER_STARTED] = { "%s issued %s, but the GPU never started it.",
			    "The GPU is stuck in earlier work that is not NCCL's. Check dmesg for "
			    "Xid errors and nvidia-smi -q on that host, and restart without it.",
			    true },
	[NEVER_FINISHED] = { "%s never finished %s, though the other members did.",
			     "The GPU stopped in the middle of it. Check dmesg for Xid errors and "
			     "nvidia-smi -q on that host, and restart without it.",
			     true },
	[PAUSED] = { "The trace ends while %s had not yet reached %s, in a pause like earlier "
		     "ones.",
		     "Nothing, if the job was stopped during a checkpoint or while idle." },
	[BUSY] = { "%s went on with other NCCL work, and never called %s.",
		   "See whether that work, such as an evaluation, is meant to keep the others "
		   "waiting so long." },
};

struct suspect {
	const struct waiter *waiter;
	const struct blockage *blockage;
	enum symptom symptom;
};

/* A server's ranks wait for the next request in a receive. So do a training pipeline's, but they
 * also answer their senders, with gradients. */
static bool all_await_a_request(const Waits *waits)
{
	for (unsigned b = 0; b < waits->blockages->len; b++) {
		const struct blockage *blockage = waits->blockages->pdata[b];
		const struct operation *operation = &blockage->operation;
		const struct tail *tail = waits->waiters[blockage->first_rank->index].tail;

		if (blockage->is_reached && operation->row.func != NT_BROADCAST &&
		    (operation->row.func != NT_RECV ||
		     tail_progress(tail, operation->comm, NT_SEND, NT_BY_PEER,
				   operation->row.peer)))
			return false;
	}
	return true;
}

/* A checkpoint, a long step, or a server that waits for a request. */
static bool is_usual_pause(const Waits *waits, const struct waiter *waiter)
{
	const struct tail *tail = waiter->tail;

	int64_t usual_ns = MAX(tail->longest_awaited_ns[true],
			       waiter->first ? 0 : tail->longest_awaited_ns[false]);

	return waiter->awaited_in->waited_ns <= MAX(usual_ns * 5 / 4, waits->step_ns) ||
	       (!waiter->first && tail->idle_spells >= 2 && all_await_a_request(waits));
}

/* Neither waiting for someone, nor inside something that is stuck for its own reasons. */
static bool waits_for_nothing(const struct waiter *waiter)
{
	for (unsigned b = 0; b < waiter->blockages->len; b++)
		if (((const struct blockage *)waiter->blockages->pdata[b])->operation.row.status !=
			    NT_CALLED ||
		    waiter->awaited_as != NOT_STARTED)
			return false;
	return true;
}

static bool a_member_gave_up(const Waits *waits, const struct blockage *blockage)
{
	g_autoptr(GPtrArray) inside = blockage_ranks(blockage, INSIDE);

	for (unsigned r = 0; r < inside->len; r++) {
		const struct waiter *member =
			&waits->waiters[((struct rank *)inside->pdata[r])->index];

		if (member->first && member->first->row.flags & NT_ABANDONED)
			return true;
	}
	return rank_fact(blockage->first_rank, "ends_in_dump");
}

/* A checkpoint is written by a group's first rank, or by any behind a barrier of its own. */
static bool may_write_a_checkpoint(const Waits *waits, const struct waiter *waiter)
{
	const struct blockage *blockage = waiter->awaited_in;

	return blockage->operation.comm->members[0] == waiter->tail->rank ||
	       tail_novelty(waits->waiters[blockage->first_rank->index].tail,
			    &blockage->operation) != USUAL;
}

/* A living rank that makes no call looks the same stuck as at work. Only the others' patience
 * running out proves a fault. */
static enum symptom kind_of_absence(const Waits *waits, const struct waiter *waiter)
{
	if (a_member_gave_up(waits, waiter->awaited_in))
		return STAYED_AWAY;
	if (waiter->tail->idle_spells >= 2 &&
	    waiter->awaited_in->operation.comm->members[0] == waiter->tail->rank)
		return MAY_BE_PAUSED;
	if (waiter->awaited_in->waited_ns >= AWAY_TOO_LONG_NS)
		return STAYED_AWAY;
	return may_write_a_checkpoint(waits, waiter) ? MAY_BE_PAUSED : STILL_AWAY;
}

static enum symptom symptom_of(const Waits *waits, const struct waiter *waiter)
{
	const struct rank *rank = waiter->tail->rank;

	if (waiter->is_gone)
		return DIED;
	if (!waiter->first && rank->last.ending != NT_STILL_RUNNING &&
	    waiter->tail->end_ns <
		    waiter->awaited_in->since_ns + waiter->awaited_in->waited_ns - LONG_WAIT_NS / 2)
		return EXITED;
	if (!rank_fact(rank, "ends_in_dump") && is_usual_pause(waits, waiter))
		return PAUSED;
	if (waiter->first_not_started)
		return NEVER_STARTED;
	return waiter->first ? NEVER_LAUNCHED : kind_of_absence(waits, waiter);
}

static enum severity severity_of(const struct suspect *suspect)
{
	if (suspect->symptom == PAUSED ||
	    (suspect->symptom == BUSY && suspect->blockage->waited_ns < BUSY_TOO_LONG_NS))
		return SEVERITY_INFO;
	return suspect->symptom == MAY_BE_PAUSED ? SEVERITY_WARNING : SEVERITY_CRITICAL;
}

static void add_one(const Waits *waits, const struct suspect *suspect, GPtrArray *ranks,
		    GPtrArray *findings)
{
	const struct waiter *waiter = suspect->waiter;
	const struct rank *rank = waiter->tail->rank;
	enum symptom symptom = suspect->symptom;
	enum severity severity = severity_of(suspect);
	struct finding *finding =
		finding_add(findings, severity == SEVERITY_INFO ? "pause" : "missing_rank",
			    severity, waits->launch, rank);
	struct operation awaited = operation_seen_by(&suspect->blockage->operation, rank);
	const struct operation *operation = symptom == NEVER_STARTED ? waiter->first : &awaited;
	g_autofree char *who = ranks->len > 1 ? describe_ranks(ranks) : rank_words(rank, true);
	g_autofree char *what = operation_words(operation);
	bool one_host = ranks_share_a_host(ranks);

	finding->summary = capitalised(g_strdup_printf(symptoms[symptom].deed, who, what));
	finding->next_step = g_strdup(symptoms[symptom].next_step);
	finding->exclude_host = symptoms[symptom].exclude_host && one_host;
	finding->since_ns = suspect->blockage->since_ns;
	finding_set_comm(finding, operation->comm);
	finding_set_ranks(finding, ranks);
	if (ranks->len > 1) {
		finding_name_no_rank(finding, one_host);
		finding_evidence(finding, symptom == DIED
						  ? "They stopped together: their hosts went down, "
						    "or the launcher killed them after one had."
						  : "They may all be waiting for one of them "
						    "outside NCCL, which the trace cannot show.");
	}
	cite_blockage(finding, waits, suspect->blockage);
	if (symptom == STILL_AWAY)
		finding_evidence(finding, "No rank had timed out when the traces end, so this may "
					  "yet be a long pause, and no host is excluded.");
	if (symptom == DIED)
		finding_evidence(finding,
				 "Its last heartbeat was at %s; the others' go on for %s more.",
				 text_time(waiter->tail->end_ns).text,
				 text_duration(suspect->blockage->since_ns +
					       suspect->blockage->waited_ns - waiter->tail->end_ns)
					 .text);
	if (waiter->tail->last_finished.comm && ranks->len == 1) {
		g_autofree char *last = operation_words(&waiter->tail->last_finished);

		finding_evidence(finding, "The last that it %s was %s.",
				 waiter->tail->last_finished.row.status == NT_FINISHED ? "finished"
										       : "issued",
				 last);
	}
}

/* One finding each for a few. Many become one for each host, or one for all. */
static void add_alike(const Waits *waits, GArray *suspects, enum symptom symptom,
		      GPtrArray *findings)
{
	g_autoptr(GArray) alike = g_array_new(FALSE, FALSE, sizeof(struct suspect));
	g_autofree unsigned *on_host = g_new0(unsigned, waits->launch->hosts);
	unsigned hosts = 0;
	bool as_one;

	for (unsigned i = 0; i < suspects->len; i++) {
		const struct suspect *suspect = &g_array_index(suspects, struct suspect, i);

		if (suspect->symptom != symptom)
			continue;
		g_array_append_vals(alike, suspect, 1);
		hosts += on_host[suspect->waiter->tail->rank->host_index]++ == 0;
	}
	as_one = symptom == DIED ? hosts > FEW
				 : alike->len > FEW || (alike->len > 2 &&
							2 * alike->len > waits->launch->ranks->len);
	while (alike->len) {
		struct suspect first = g_array_index(alike, struct suspect, 0);
		const struct rank *rank = first.waiter->tail->rank;
		bool by_host = on_host[rank->host_index] > 2 && rank_fact(rank, "host");
		g_autoptr(GPtrArray) ranks = g_ptr_array_new();

		for (unsigned i = alike->len; i-- > 0;) {
			const struct rank *other =
				g_array_index(alike, struct suspect, i).waiter->tail->rank;

			if (i && !as_one && !(by_host && other->host_index == rank->host_index))
				continue;
			g_ptr_array_insert(ranks, 0, (void *)other);
			g_array_remove_index(alike, i);
		}
		add_one(waits, &first, ranks, findings);
	}
}

static unsigned report(const Waits *waits, GArray *suspects, GPtrArray *findings)
{
	unsigned before = findings->len;

	for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++)
		add_alike(waits, suspects, symptom, findings);
	return findings->len - before;
}

/* No member can finish before all have done their part, so those left behind stopped by themselves,
 * unless the network failed them. */
static void suspect_the_left_behind(const Waits *waits, const struct blockage *blockage,
				    GArray *suspects)
{
	g_autoptr(GPtrArray) inside = blockage_ranks(blockage, INSIDE);
	g_autoptr(GPtrArray) queued = blockage_ranks(blockage, NOT_STARTED);

	g_ptr_array_extend(inside, queued, NULL, NULL);
	if (!blockage->is_reached || blockage->is_explained || !blockage->is_certain ||
	    !nt_is_barrier(blockage->operation.row.func) || blockage->members[GONE]->len ||
	    blockage->members[ABSENT]->len || inside->len > blockage->members[THROUGH]->len)
		return;
	for (unsigned r = 0; r < inside->len; r++) {
		struct suspect suspect = {
			&waits->waiters[((struct rank *)inside->pdata[r])->index], blockage,
			NEVER_FINISHED
		};
		bool known = false, awaits_network = false;

		for (unsigned i = 0; i < suspects->len; i++)
			known |=
				g_array_index(suspects, struct suspect, i).waiter == suspect.waiter;
		for (unsigned i = 0; i < suspect.waiter->tail->transfers->len; i++) {
			const struct nt_transfer *transfer = &g_array_index(
				suspect.waiter->tail->transfers, struct nt_transfer, i);

			awaits_network |=
				transfer->open_steps &&
				(transfer->is_send ? transfer->wired_steps
						   : !transfer->wired_steps) &&
				transfer->operation == (int64_t)suspect.waiter->first->row.id;
		}
		if (!known && !awaits_network && suspect.waiter->waited_ns >= LONG_WAIT_NS)
			g_array_append_val(suspects, suspect);
	}
}

static bool had_entered(const struct waiter *waiter)
{
	struct operation awaited =
		operation_seen_by(&waiter->awaited_in->operation, waiter->tail->rank);
	const struct progress *progress =
		tail_progress(waiter->tail, awaited.comm, awaited.row.func, awaited.row.numbering,
			      awaited.row.peer);

	return waiter->tail->open->len || (progress && progress->issued > awaited.row.seq);
}

/* A launcher that loses one worker kills the rest on that host, who were waiting for it by then. */
static bool was_killed_with_another(const Waits *waits, const struct waiter *waiter)
{
	for (const struct waiter *other = waits->waiters;
	     waiter->is_gone && other < waits->waiters + waits->launch->ranks->len; other++)
		if (other->is_gone && other->awaited_in &&
		    other->tail->rank->host_index == waiter->tail->rank->host_index &&
		    other->tail->end_ns < waiter->tail->end_ns - LONG_WAIT_NS / 3 &&
		    had_entered(waiter))
			return true;
	return false;
}

unsigned find_missing_ranks(const Waits *waits, GPtrArray *findings)
{
	g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect));

	for (const struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++) {
		if (!waiter->awaited_in || waiter->is_busy || !waits_for_nothing(waiter) ||
		    was_killed_with_another(waits, waiter))
			continue;

		struct suspect suspect = { waiter, waiter->awaited_in, symptom_of(waits, waiter) };

		g_array_append_val(suspects, suspect);
	}
	for (unsigned b = 0; b < waits->blockages->len; b++)
		suspect_the_left_behind(waits, waits->blockages->pdata[b], suspects);
	return report(waits, suspects, findings);
}

unsigned find_busy_ranks(const Waits *waits, GPtrArray *findings)
{
	g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect));

	for (const struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++)
		if (waiter->awaited_in && waiter->is_busy)
			g_array_append_vals(suspects,
					    (&(struct suspect){ waiter, waiter->awaited_in, BUSY }),
					    1);
	return report(waits, suspects, findings);
}
