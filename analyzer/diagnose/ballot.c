#include "analyzer/diagnose/ballot.h"

#include "analyzer/run/limits.h"
#include "analyzer/text/units.h"

static const char advice[] =
	"This is a fault in the program, not in a machine. Find why this rank took another path or "
	"built another tensor; TORCH_DISTRIBUTED_DEBUG=DETAIL makes PyTorch check each call.";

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

struct finding *mismatch_add(GPtrArray *findings, const struct comm *comm, const struct rank *rank,
			     const struct launch *launch, int64_t since_ns)
{
	struct finding *finding =
		finding_add(findings, "mismatch", SEVERITY_CRITICAL, launch, rank);

	finding_set_comm(finding, comm);
	finding->since_ns = since_ns;
	finding->next_step = g_strdup(advice);
	return finding;
}

void ballot_report(const struct launch *launch, const struct ballot *ballot,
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
	finding = mismatch_add(findings, ballot->comm, wrong ? dissenters->pdata[0] : NULL, launch,
			       ballot->since_ns);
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
	struct finding *finding = mismatch_add(findings, comm, sender, sender->launch, since_ns);

	finding_set_peer(finding, receiver);
	finding_evidence(finding, "The trace cannot tell which of the two is wrong.");
	g_free(finding->next_step);
	finding->next_step = g_strdup("This is a fault in the program, not in a machine. Compare "
				      "how these two ranks compute the message's size.");
	return finding;
}

void ballot_report_message(const struct ballot *ballot, const struct operation *first,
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
