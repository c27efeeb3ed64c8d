#include "analyzer/diagnose/mismatch.h"

#include "analyzer/run/limits.h"
#include "analyzer/text/units.h"

/* A member that skipped a call is numbered one behind for good, and so seems to start each
 * collective after the others have ended it. */
enum { OUT_OF_STEP_RUN = 3, KEPT_A_COMM = 8 };

static const char advice[] =
	"This is a fault in the program, not in a machine. Find why this rank took another path or "
	"built another tensor; TORCH_DISTRIBUTED_DEBUG=DETAIL makes PyTorch check each call.";

struct slip {
	int comm_rank;
	unsigned run;
	uint64_t seq;
	int64_t since_ns;
};

struct comm_watch {
	struct slip slips[NT_FUNC_COUNT];
	unsigned slipped_func; /* the first to reach a full run, or 0 */
};

struct watch {
	const struct launch *launch;
	GArray **disputed; /* by rank: its first operations in meetings that do not agree */
	struct comm_watch *comms;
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

static void on_meeting(void *data, const struct stream *stream, const struct meeting *meeting)
{
	struct comm_watch *comm = &((struct watch *)data)->comms[stream->comm->index];
	struct slip *slip = &comm->slips[stream->func];

	if (comm->slipped_func || !meeting->barrier || !meeting->aligned || meeting->timed < 2 ||
	    stream->comm->notes || stream->numbering != NT_BY_NCCL)
		return;
	if (G_LIKELY(meeting->start.ns - meeting->start.second_ns <=
		     meeting->longest_ns + meeting->wait_bound_ns + MILLISECOND_NS / 10)) {
		slip->run = 0;
		return;
	}
	if (!slip->run || slip->comm_rank != meeting->start.comm_rank)
		*slip = (struct slip){ meeting->start.comm_rank, 0, meeting->seq,
				       meeting->first_start_ns };
	if (++slip->run == OUT_OF_STEP_RUN)
		comm->slipped_func = stream->func;
}

static void carry_disputed(Parcel *parcel, void *data, const struct rank *rank)
{
	operations_carry(parcel, rank->launch, ((struct watch *)data)->disputed[rank->index]);
}

static void carry_slips(Parcel *parcel, void *data, const struct comm *comm)
{
	CARRY(parcel, ((struct watch *)data)->comms[comm->index]);
}

static void watch_free(void *data)
{
	struct watch *watch = data;

	for (unsigned r = 0; r < watch->launch->ranks->len; r++)
		g_array_unref(watch->disputed[r]);
	g_free(watch->disputed);
	g_free(watch->comms);
	g_free(watch);
}

const struct visitor_kind mismatches_kind = { mismatches_begin, watch_free, carry_disputed,
					      carry_slips };

struct visitor mismatches_begin(const struct launch *launch)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ launch, g_new(GArray *, launch->ranks->len),
				 g_new0(struct comm_watch, launch->comms->len) };
	for (unsigned r = 0; r < launch->ranks->len; r++)
		watch->disputed[r] = g_array_new(FALSE, FALSE, sizeof(struct operation));
	return (struct visitor){ watch, .operations = on_operations, .meeting = on_meeting,
				 .kind = &mismatches_kind };
}

/* What each member called at one place in a communicator's order; comm is NULL where not known. */
struct ballot {
	const struct comm *comm;
	struct operation *calls;
	int64_t since_ns;
};

static bool agree(const struct operation *a, const struct operation *b)
{
	return a->row.func == b->row.func &&
	       operation_signature(&a->row) == operation_signature(&b->row);
}

/* The call that more than half of those who are known made, or NULL. */
static const struct operation *majority(const struct ballot *ballot)
{
	const struct operation *leader = NULL;
	int lead = 0, votes = 0, known = 0;

	for (const struct operation *call = ballot->calls;
	     call < ballot->calls + ballot->comm->size; call++) {
		if (!call->comm)
			continue;
		leader = lead ? leader : call;
		lead += agree(call, leader) ? 1 : -1;
	}
	if (!leader)
		return NULL;
	for (const struct operation *call = ballot->calls;
	     call < ballot->calls + ballot->comm->size; call++) {
		known += call->comm != NULL;
		votes += call->comm && agree(call, leader);
	}
	return 2 * votes > known ? leader : NULL;
}

static bool keeps_its_order(const struct tail *tail, const struct operation *call)
{
	return !tail_knows_place(tail, call) || tail_novelty(tail, call) == USUAL;
}

/* Between equals, the right call is the only one that fits its rank's habits. */
static const struct operation *habitual(const struct ballot *ballot, const struct tail *tails,
					bool (*fits)(const struct tail *, const struct operation *))
{
	const struct operation *usual = NULL;

	for (int m = 0; m < ballot->comm->size; m++) {
		const struct operation *call = &ballot->calls[m];

		if (!call->comm || !fits(&tails[ballot->comm->members[m]->index], call))
			continue;
		if (usual && !agree(usual, call))
			return NULL;
		usual = call;
	}
	return usual;
}

static void list_calls(struct finding *finding, const struct ballot *ballot)
{
	g_autofree bool *listed = g_new0(bool, ballot->comm->size);

	for (int first = 0; first < ballot->comm->size && finding->evidence->len < 6; first++) {
		if (!ballot->calls[first].comm || listed[first])
			continue;

		g_autoptr(GPtrArray) ranks = g_ptr_array_new();
		g_autofree char *call = operation_arguments(&ballot->calls[first]);

		for (int m = first; m < ballot->comm->size; m++) {
			if (ballot->calls[m].comm &&
			    agree(&ballot->calls[m], &ballot->calls[first])) {
				g_ptr_array_add(ranks, ballot->comm->members[m]);
				listed[m] = true;
			}
		}

		g_autofree char *who = describe_ranks(ranks);

		finding_evidence(finding, "%s called %s.", capitalised(who), call);
	}
}

static struct finding *add_mismatch(GPtrArray *findings, const struct comm *comm,
				    const struct rank *rank, const struct launch *launch,
				    int64_t since_ns)
{
	struct finding *finding =
		finding_add(findings, "mismatch", SEVERITY_CRITICAL, launch, rank);

	finding_set_comm(finding, comm);
	finding->since_ns = since_ns;
	finding->next_step = g_strdup(advice);
	return finding;
}

static void report_ballot(const struct watch *watch, const struct ballot *ballot,
			  const struct tail *tails, GPtrArray *findings)
{
	const struct operation *right = majority(ballot), *wrong = NULL, *any = NULL;
	g_autoptr(GPtrArray) dissenters = g_ptr_array_new();
	struct finding *finding;

	right = right ? right : habitual(ballot, tails, tail_uses_often);
	right = right ? right : habitual(ballot, tails, keeps_its_order);
	for (int m = 0; m < ballot->comm->size; m++) {
		any = ballot->calls[m].comm ? &ballot->calls[m] : any;
		if (right && ballot->calls[m].comm && !agree(&ballot->calls[m], right)) {
			g_ptr_array_add(dissenters, ballot->comm->members[m]);
			wrong = wrong ? wrong : &ballot->calls[m];
		}
	}
	if (!any)
		return;
	finding = add_mismatch(findings, ballot->comm, wrong ? dissenters->pdata[0] : NULL,
			       watch->launch, ballot->since_ns);
	finding_set_ranks(finding, dissenters);

	g_autofree char *where = operation_words(right ? right : any);

	if (wrong) {
		g_autofree char *who = describe_ranks(dissenters),
				*called = operation_arguments(wrong),
				*expected = operation_arguments(right);

		finding->summary = g_strdup_printf("%s called %s where the others called %s.",
						   capitalised(who), called, expected);
		finding_evidence(finding, "The first disagreement is at %s, %s.", where,
				 text_time(ballot->since_ns).text);
	} else {
		finding->summary = g_strdup_printf(
			"The members disagree at %s, and no majority tells which is right.", where);
	}
	list_calls(finding, ballot);
}

struct finding *mismatch_of_pair(GPtrArray *findings, const struct comm *comm, int source,
				 int destination, int64_t since_ns)
{
	const struct rank *sender = comm->members[source], *receiver = comm->members[destination];
	struct finding *finding = add_mismatch(findings, comm, sender, sender->launch, since_ns);

	finding_set_peer(finding, receiver);
	finding_evidence(finding, "The trace cannot tell which of the two is wrong.");
	g_free(finding->next_step);
	finding->next_step = g_strdup("This is a fault in the program, not in a machine. Compare "
				      "how these two ranks compute the message's size.");
	return finding;
}

static void report_message(const struct ballot *ballot, const struct operation *first,
			   GPtrArray *findings)
{
	const struct operation *own = &ballot->calls[first->comm_rank],
			       *other = &ballot->calls[first->row.peer];
	const struct operation *send = own->row.func == NT_SEND ? own : other,
			       *recv = send == own ? other : own;
	const struct comm *comm = ballot->comm;

	if (!other->comm)
		return;

	struct finding *finding = mismatch_of_pair(findings, comm, send->comm_rank, recv->comm_rank,
						   ballot->since_ns);
	g_autofree char *sender = rank_words(comm->members[send->comm_rank], false),
			*receiver = rank_words(comm->members[recv->comm_rank], false);
	g_autofree char *sent = operation_arguments(send), *expected = operation_arguments(recv),
			*where = operation_words(send);

	finding->summary = g_strdup_printf("%s called %s where %s called %s.", capitalised(sender),
					   sent, receiver, expected);
	finding_evidence(finding, "The first disagreement is at %s, %s.", where,
			 text_time(ballot->since_ns).text);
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

static bool is_collective_of(const struct operation *operation, const struct comm *comm)
{
	return operation->comm == comm && !nt_is_p2p(operation->row.func) &&
	       operation->row.numbering != NT_BY_REPLAY && operation->row.status != NT_CALLED;
}

/* The member's first collective there that is unfinished, or that not all the others joined. */
static const struct operation *first_loose_end(const struct tail *tail, const struct comm *comm)
{
	const struct operation *first = NULL;
	GHashTableIter streams;
	void *progress;

	for (g_hash_table_iter_init(&streams, tail->progress);
	     g_hash_table_iter_next(&streams, &progress, NULL);) {
		const struct operation *unmatched = &((struct progress *)progress)->unmatched;

		if (is_collective_of(unmatched, comm) && unmatched->row.numbering != NT_BY_CALL &&
		    (!first || unmatched->row.id < first->row.id))
			first = unmatched;
	}
	for (unsigned i = 0; i < tail->open->len; i++) {
		const struct operation *open = &g_array_index(tail->open, struct operation, i);

		if (is_collective_of(open, comm) && open->row.status > NT_CALLED &&
		    !(open->row.flags & NT_GROUPED) && (!first || open->row.id < first->row.id))
			return open;
	}
	return first;
}

/* Whether the member of `own` got to `own` without having issued `other`. */
static bool passed_over(const struct tail *tail, const struct operation *own,
			const struct operation *other)
{
	const struct progress *progress =
		tail_progress(tail, other->comm, other->row.func, other->row.numbering, 0);

	for (unsigned i = 0; i < tail->open->len; i++) {
		const struct operation *open = &g_array_index(tail->open, struct operation, i);

		if (open->comm == other->comm && open->row.func == other->row.func &&
		    open->row.numbering == other->row.numbering && open->row.seq == other->row.seq)
			return open->row.id > own->row.id && !(open->row.flags & NT_GROUPED);
	}
	/* With nothing of that stream in sight, it may have come before the trace or the range
	 * begins. */
	return progress ? progress->issued <= other->row.seq : other->row.seq == 0;
}

static bool shows_its_last_calls(const struct rank *rank)
{
	return !rank->last.dropped_operations && !rank_damaged_frames(rank) && !rank->open_lost &&
	       !rank->missing_segments && !rank_fact(rank, "sampled") &&
	       !rank_fact(rank, "extracted_end");
}

/* Fills the ballot if two members each went on to a function that the other had not called. One
 * that is merely behind has passed over nothing. */
static bool find_different_functions(const struct tail *tails, struct ballot *ballot)
{
	const struct comm *comm = ballot->comm;
	const struct operation *first = NULL;
	bool crossed = false;

	for (int m = 0; m < comm->size; m++) {
		const struct rank *member = comm->members[m];
		const struct operation *own = member && shows_its_last_calls(member)
						      ? first_loose_end(&tails[member->index], comm)
						      : NULL;

		ballot->calls[m] = own ? *own : (struct operation){ 0 };
		first = own && (!first || own->row.issue_ns < first->row.issue_ns) ? own : first;
	}
	for (int m = 0; first && m < comm->size; m++) {
		struct operation *own = &ballot->calls[m];

		if (!own->comm ||
		    (own->row.func == first->row.func && own->row.seq == first->row.seq))
			continue;
		if (own->row.func != first->row.func &&
		    passed_over(&tails[comm->members[m]->index], own, first) &&
		    passed_over(&tails[comm->members[first->comm_rank]->index], first, own) &&
		    (own->row.numbering != NT_BY_GROUP || own->row.seq == first->row.seq))
			crossed = true;
		else
			own->comm = NULL;
	}
	ballot->since_ns = first ? first->row.issue_ns : 0;
	return crossed;
}

static void report_slip(const struct watch *watch, const struct comm *comm, GPtrArray *findings)
{
	unsigned func = watch->comms[comm->index].slipped_func;
	const struct slip *slip = &watch->comms[comm->index].slips[func];
	const struct rank *rank = comm->present > 2 ? comm->members[slip->comm_rank] : NULL;
	struct finding *finding = add_mismatch(findings, comm, rank, watch->launch, slip->since_ns);
	g_autofree char *who = rank_words(comm->members[slip->comm_rank], false);
	g_autofree char *where = comm_words(comm);

	finding->summary = g_strdup_printf(
		"%s made one %s fewer than the %s in %s, at about #%" G_GUINT64_FORMAT
		", and the job ran on.",
		capitalised(who), nt_name(&nt_funcs, func), rank ? "others" : "other member", where,
		slip->seq);
	finding_evidence(finding,
			 "From %s on, each of its calls starts after the others have ended theirs "
			 "with that number, so it called another function in that one's place.",
			 text_time(slip->since_ns).text);
}

static int64_t examine(const struct watch *watch, const struct comm *comm, const struct tail *tails,
		       GPtrArray *findings)
{
	g_autofree struct operation *calls = g_new0(struct operation, 2 * comm->size);
	struct ballot arguments = { comm, calls }, functions = { comm, calls + comm->size };
	const struct comm_watch *watched = &watch->comms[comm->index];
	const struct operation *disputed = find_disputed(watch, &arguments);
	bool crossed = find_different_functions(tails, &functions);
	int64_t slip_ns =
		watched->slipped_func ? watched->slips[watched->slipped_func].since_ns : INT64_MAX;

	/* The first is the cause: after it the numbers are out of step, and the rest follows. */
	if (crossed && functions.since_ns <= slip_ns &&
	    (!disputed || functions.since_ns <= arguments.since_ns)) {
		report_ballot(watch, &functions, tails, findings);
		return functions.since_ns;
	}
	if (watched->slipped_func &&
	    (!disputed || slip_ns <= disputed->row.start_ns + MILLISECOND_NS)) {
		report_slip(watch, comm, findings);
		return slip_ns;
	}
	if (disputed && nt_is_p2p(disputed->row.func))
		report_message(&arguments, disputed, findings);
	else if (disputed)
		report_ballot(watch, &arguments, tails, findings);
	return arguments.since_ns;
}

void mismatches_end(void *data, const struct tail *tails, GPtrArray *findings, int64_t *since_ns)
{
	struct watch *watch = data;

	for (unsigned c = 0; c < watch->launch->comms->len; c++)
		since_ns[c] = examine(watch, watch->launch->comms->pdata[c], tails, findings);
	watch_free(watch);
}
