#include "analyzer/diagnose/crossed_calls.h"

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

bool find_crossed_calls(const struct tail *tails, struct ballot *ballot)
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
