#include "analyzer/diagnose/mismatch.h"

#include "analyzer/diagnose/crossed_calls.h"
#include "analyzer/text/units.h"

enum { KEPT_A_COMM = 8 };

struct watch {
	const struct launch *launch;
	GArray **disputed; /* by rank: its first operations in meetings that do not agree */
};

/* Replays that NCCL hides from some ranks put the numbers out of step. */
static bool is_comparable(const struct comm *comm, unsigned func, unsigned numbering)
{
	return numbering != NT_BY_REPLAY &&
	       !(nt_is_p2p(func) && comm->notes & NT_NOTE_HIDDEN_REPLAYS);
}

static void keep_disputed(GArray *disputed, const struct operation *operation)
{
	unsigned same_comm = 0;

	for (unsigned i = 0; i < disputed->len; i++)
		same_comm += g_array_index(disputed, struct operation, i).comm == operation->comm;
	if (same_comm < KEPT_A_COMM &&
	    is_comparable(operation->comm, operation->row.func, operation->row.numbering))
		g_array_append_vals(disputed, operation, 1);
}

static void on_operations(void *data, const struct op_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (G_UNLIKELY(batch->meeting[i] && batch->meeting[i]->mismatched)) {
			struct operation operation = operation_from(batch, i);

			keep_disputed(((struct watch *)data)->disputed[batch->rank->index],
				      &operation);
		}
	}
}

static void carry_disputed(Parcel *parcel, void *data, const struct rank *rank)
{
	operations_carry(parcel, rank->launch, ((struct watch *)data)->disputed[rank->index]);
}

static void watch_free(void *data)
{
	struct watch *watch = data;

	for (unsigned r = 0; r < watch->launch->ranks->len; r++)
		g_array_unref(watch->disputed[r]);
	g_free(watch->disputed);
	g_free(watch);
}

const struct visitor_kind mismatches_kind = { mismatches_begin, watch_free, carry_disputed, NULL };

struct visitor mismatches_begin(const struct launch *launch)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ launch, g_new(GArray *, launch->ranks->len) };
	for (unsigned r = 0; r < launch->ranks->len; r++)
		watch->disputed[r] = g_array_new(FALSE, FALSE, sizeof(struct operation));
	return (struct visitor){ watch, .operations = on_operations, .matches = true,
				 .kind = &mismatches_kind };
}

static bool same_meeting(const struct operation *a, const struct operation *b)
{
	if (a->comm != b->comm || a->row.seq != b->row.seq || a->row.numbering != b->row.numbering)
		return false;
	if (!nt_is_p2p(a->row.func) || a->comm_rank == b->comm_rank)
		return a->row.func == b->row.func &&
		       (!nt_is_p2p(a->row.func) || a->row.peer == b->row.peer);
	return nt_is_p2p(b->row.func) && a->row.func != b->row.func &&
	       a->row.peer == b->comm_rank && b->row.peer == a->comm_rank;
}

/* Fills the ballot with the first meeting whose members differ in count, type or root. */
static const struct operation *find_disputed(const struct watch *watch, struct ballot *ballot)
{
	const struct comm *comm = ballot->comm;
	const struct operation *first = NULL;

	for (int pass = 0; pass < 2; pass++) {
		for (int m = 0; m < comm->size; m++) {
			GArray *disputed =
				comm->members[m] ? watch->disputed[comm->members[m]->index] : NULL;

			for (unsigned i = 0; disputed && i < disputed->len; i++) {
				const struct operation *operation =
					&g_array_index(disputed, struct operation, i);

				if (!pass && operation->comm == comm &&
				    (!first || operation->row.issue_ns < first->row.issue_ns))
					first = operation;
				if (pass && first && same_meeting(first, operation))
					ballot->calls[m] = *operation;
			}
		}
	}
	ballot->since_ns = first ? first->row.issue_ns : 0;
	return first;
}

static void report_slip(const struct watch *watch, const struct comm *comm, const struct slip *slip,
			GPtrArray *findings)
{
	const struct rank *rank = comm->present > 2 ? comm->members[slip->comm_rank] : NULL;
	struct finding *finding = mismatch_add(findings, comm, rank, watch->launch, slip->since_ns);
	g_autofree char *who = rank_words(comm->members[slip->comm_rank], false);
	g_autofree char *where = comm_words(comm);

	finding->summary = g_strdup_printf(
		"%s made one %s fewer than the %s in %s, at about #%" G_GUINT64_FORMAT
		", and the job ran on.",
		capitalised(who), nt_name(&nt_funcs, slip->func), rank ? "others" : "other member",
		where, slip->seq);
	finding_evidence(finding,
			 "From %s on, each of its calls starts after the others have ended theirs "
			 "with that number, so it called another function in that one's place.",
			 text_time(slip->since_ns).text);
}

static int64_t examine(const struct watch *watch, const struct comm *comm, const struct tail *tails,
		       const struct slip *slip, GPtrArray *findings)
{
	g_autofree struct operation *calls = g_new0(struct operation, 2 * comm->size);
	struct ballot arguments = { comm, calls }, functions = { comm, calls + comm->size };
	const struct operation *disputed = find_disputed(watch, &arguments);
	bool crossed = find_crossed_calls(tails, &functions);
	int64_t slip_ns = slip ? slip->since_ns : INT64_MAX;

	/* The first is the cause: after it the numbers are out of step, and the rest follows. */
	if (crossed && functions.since_ns <= slip_ns &&
	    (!disputed || functions.since_ns <= arguments.since_ns)) {
		ballot_report(watch->launch, &functions, tails, findings);
		return functions.since_ns;
	}
	if (slip && (!disputed || slip_ns <= disputed->row.start_ns + MILLISECOND_NS)) {
		report_slip(watch, comm, slip, findings);
		return slip_ns;
	}
	if (disputed && nt_is_p2p(disputed->row.func))
		ballot_report_message(&arguments, disputed, findings);
	else if (disputed)
		ballot_report(watch->launch, &arguments, tails, findings);
	return arguments.since_ns;
}

void mismatches_end(void *data, const struct tail *tails, const Slips *slips, GPtrArray *findings,
		    int64_t *since_ns)
{
	struct watch *watch = data;

	for (unsigned c = 0; c < watch->launch->comms->len; c++) {
		const struct comm *comm = watch->launch->comms->pdata[c];

		since_ns[c] = examine(watch, comm, tails, first_slip(slips, comm), findings);
	}
	watch_free(watch);
}
