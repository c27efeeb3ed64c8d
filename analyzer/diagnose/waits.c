#include "analyzer/diagnose/waits.h"

#include "analyzer/run/keys.h"
#include "analyzer/run/summary.h"

static const struct operation *open_at(const struct tail *tail, unsigned index)
{
	return &g_array_index(tail->open, struct operation, index);
}

/* A dump is taken because of a hang, and does not say when. */
static bool is_dump(const struct rank *rank)
{
	return rank_fact(rank, "ends_in_dump");
}

/* How much sooner than its peers' a trace may end though they were killed together. */
static int64_t slack_ns(const struct rank *rank)
{
	return CLAMP(fact_number(rank->facts, "flush_ns", 0), 0, INT64_C(1) << 50) +
	       400 * MILLISECOND_NS;
}

/* What an operation's transfers show of its kernel. Data arrives without any help from the GPU. */
enum gpu_sign { NO_SIGN, OWES_A_SEND, HAS_RUN };

static enum gpu_sign sign_of(const struct tail *tail, const struct operation *operation)
{
	enum gpu_sign sign = NO_SIGN;

	for (unsigned i = 0; i < tail->transfers->len; i++) {
		const struct nt_transfer *transfer =
			&g_array_index(tail->transfers, struct nt_transfer, i);

		if (transfer->operation != (int64_t)operation->row.id)
			continue;
		if (transfer->steps || (transfer->is_send && transfer->ready_steps))
			return HAS_RUN;
		sign = transfer->is_send && transfer->open_steps ? OWES_A_SEND : sign;
	}
	return sign;
}

static bool follows_unfinished(const struct tail *tail, const struct operation *operation)
{
	bool unfinished = false;

	/* The operations of one group start together. */
	for (const struct operation *at = open_at(tail, 0); at <= operation; at++) {
		if (unfinished && !(at->row.flags & NT_GROUPED))
			return true;
		unfinished |= at->row.status >= NT_CALLED;
	}
	return false;
}

/* A ring's first send, like a message, needs nothing but its own kernel. */
static bool sends_unprompted(const struct nt_operation *row)
{
	return row->func == NT_SEND || row->func == NT_ALL_TO_ALL ||
	       (nt_is_barrier(row->func) && g_str_equal(nt_name(&nt_algos, row->algo), "RING"));
}

/* `operation` is one of the tail's open ones. */
static bool is_not_started(const struct tail *tail, const struct operation *operation)
{
	const struct nt_operation *row = &operation->row;

	if (row->status == NT_QUEUED)
		return tail->had_gpu_times || follows_unfinished(tail, operation);
	if (row->status == NT_PENDING || (row->status == NT_ISSUED && row->timing == NT_UNTIMED))
		return follows_unfinished(tail, operation);
	if (row->status != NT_TRANSFERRING || row->timing != NT_UNTIMED)
		return false;
	if (sign_of(tail, operation) != HAS_RUN && follows_unfinished(tail, operation))
		return true;
	return sign_of(tail, operation) == OWES_A_SEND && sends_unprompted(row) &&
	       (tail->had_gpu_times || !tail->has_unproven);
}

static unsigned counterpart(unsigned func)
{
	return func == NT_SEND ? NT_RECV : func == NT_RECV ? NT_SEND : func;
}

static const struct operation *find_open(const struct tail *tail, const struct operation *wanted,
					 bool is_own)
{
	unsigned func = is_own ? wanted->row.func : counterpart(wanted->row.func);

	for (unsigned i = 0; i < tail->open->len; i++) {
		const struct operation *open = open_at(tail, i);

		if (open->comm != wanted->comm)
			continue;
		/* A call that has not launched has no number that a launched one would share. */
		if (wanted->row.status == NT_CALLED || open->row.status == NT_CALLED)
			return open;
		if (open->row.func == func && open->row.seq == wanted->row.seq &&
		    open->row.numbering == wanted->row.numbering &&
		    (!nt_is_p2p(func) ||
		     open->row.peer == (is_own ? wanted->row.peer : wanted->comm_rank)))
			return open;
	}
	return NULL;
}

static enum stance stance_of(const Waits *waits, const struct operation *operation, int member,
			     bool *is_certain)
{
	const struct rank *rank = operation->comm->members[member];
	const struct waiter *waiter = rank ? &waits->waiters[rank->index] : NULL;
	const struct operation *open;
	const struct progress *progress;

	if (!waiter || waiter->is_cut)
		return NO_TRACE;
	if (waiter->is_gone)
		return GONE;
	open = find_open(waiter->tail, operation, member == operation->comm_rank);
	*is_certain |= open && open->row.status >= NT_CALLED && !is_not_started(waiter->tail, open);
	if (open && open->row.status == NT_CALLED && operation->row.status != NT_CALLED)
		return NOT_STARTED;
	if (open)
		return is_not_started(waiter->tail, open) ? NOT_STARTED : INSIDE;
	if (member == operation->comm_rank)
		return INSIDE;
	progress = tail_progress(waiter->tail, operation->comm, counterpart(operation->row.func),
				 operation->row.numbering, operation->comm_rank);
	if (progress && progress->issued > operation->row.seq)
		return waiter->tail->had_gpu_times || is_dump(rank) ||
				       progress->issued > operation->row.seq + 64
			       ? THROUGH
			       : INSIDE;
	return rank->open_lost || rank->last.dropped_operations || rank_fact(rank, "sampled")
		       ? NO_TRACE
		       : ABSENT;
}

/* Until a message is launched its peer is not told. */
static int peer_of(const struct operation *operation)
{
	if (operation->row.peer >= 0)
		return operation->row.peer < operation->comm->size ? operation->row.peer : -1;
	return operation->comm->size == 2 ? !operation->comm_rank : -1;
}

static char *identity_of(const struct operation *operation)
{
	const struct nt_operation *row = &operation->row;
	int own = nt_is_p2p(row->func) ? operation->comm_rank : 0,
	    peer = nt_is_p2p(row->func) ? peer_of(operation) : 0;

	return g_strdup_printf("%u %u %u %" G_GUINT64_FORMAT " %d %d", operation->comm->index,
			       row->func == NT_RECV ? NT_SEND : row->func, row->numbering, row->seq,
			       row->func == NT_RECV ? peer : own,
			       row->func == NT_RECV ? own : peer);
}

static void blockage_free(void *data)
{
	struct blockage *blockage = data;

	for (int stance = 0; stance < STANCES; stance++)
		g_array_unref(blockage->members[stance]);
	g_free(blockage);
}

static struct blockage *blockage_of(Waits *waits, GHashTable *known,
				    const struct operation *operation)
{
	g_autofree char *identity = identity_of(operation);
	struct blockage *blockage = g_hash_table_lookup(known, identity);

	if (blockage)
		return blockage;
	blockage = g_new(struct blockage, 1);
	*blockage = (struct blockage){ *operation, operation->comm->members[operation->comm_rank],
				       .since_ns = INT64_MAX };
	for (int stance = 0; stance < STANCES; stance++)
		blockage->members[stance] = g_array_new(FALSE, FALSE, sizeof(int));
	for (int m = 0; m < operation->comm->size; m++)
		if (!nt_is_p2p(operation->row.func) || m == operation->comm_rank ||
		    m == peer_of(operation))
			g_array_append_val(blockage->members[stance_of(waits, operation, m,
								       &blockage->is_certain)],
					   m);
	g_hash_table_insert(known, g_steal_pointer(&identity), blockage);
	g_ptr_array_add(waits->blockages, blockage);
	return blockage;
}

bool blockage_awaits_someone(const struct blockage *blockage)
{
	return blockage->members[GONE]->len || blockage->members[ABSENT]->len ||
	       blockage->members[NOT_STARTED]->len;
}

GPtrArray *blockage_ranks(const struct blockage *blockage, enum stance stance)
{
	GPtrArray *ranks = g_ptr_array_new();

	for (unsigned i = 0; i < blockage->members[stance]->len; i++) {
		struct rank *rank =
			blockage->operation.comm
				->members[g_array_index(blockage->members[stance], int, i)];

		if (rank)
			g_ptr_array_add(ranks, rank);
	}
	return ranks;
}

/* Whether an operation of unknown outcome must be waiting if a member has not come. */
static bool needs_the_others(const struct operation *operation)
{
	const struct nt_operation *row = &operation->row;

	if (row->numbering == NT_BY_REPLAY || operation->comm->notes & NT_NOTE_HIDDEN_REPLAYS)
		return false;
	return nt_is_barrier(row->func) || row->func == NT_ALL_TO_ALL || row->func == NT_RECV ||
	       (row->func == NT_BROADCAST && row->peer != operation->comm_rank) ||
	       (row->func == NT_REDUCE && row->peer == operation->comm_rank);
}

static void enter(Waits *waits, GHashTable *known, struct waiter *waiter,
		  const struct operation *operation)
{
	bool certain = operation->row.status >= NT_CALLED;
	struct blockage *blockage;

	if (!certain && !needs_the_others(operation))
		return;
	blockage = blockage_of(waits, known, operation);
	if (!certain && !blockage->is_certain && !blockage_awaits_someone(blockage))
		return;
	blockage->is_certain |= certain;
	blockage->since_ns = MIN(blockage->since_ns, waiter->since_ns);
	blockage->waited_ns = MAX(blockage->waited_ns, waiter->waited_ns);
	if (!g_ptr_array_find(waiter->blockages, blockage, NULL))
		g_ptr_array_add(waiter->blockages, blockage);
	if (!waiter->first || operation->row.id < waiter->first->row.id) {
		waiter->first = operation;
		waiter->first_not_started = false;
	}
}

/* An aborted collective can look finished: long, and without one of its members. */
static bool may_be_waiting(const struct operation *unmatched)
{
	return unmatched->comm &&
	       (unmatched->row.status == NT_ISSUED || (unmatched->row.status == NT_FINISHED &&
						       unmatched->row.duration_ns >= LONG_WAIT_NS));
}

static bool is_open(const struct tail *tail, const struct operation *operation)
{
	for (unsigned i = 0; i < tail->open->len; i++)
		if (open_at(tail, i)->row.id == operation->row.id)
			return true;
	return false;
}

static int by_issue(const void *a, const void *b)
{
	return ORDER((*(struct operation *const *)a)->row.id,
		     (*(struct operation *const *)b)->row.id);
}

static GPtrArray *unmatched_of(const struct tail *tail)
{
	GPtrArray *found = g_ptr_array_new();
	GHashTableIter streams;
	void *progress;

	for (g_hash_table_iter_init(&streams, tail->progress);
	     g_hash_table_iter_next(&streams, &progress, NULL);) {
		struct operation *unmatched = &((struct progress *)progress)->unmatched;

		/* What has run on the GPU since shows that it got past. */
		if (may_be_waiting(unmatched) && !is_open(tail, unmatched) &&
		    !(tail->last_finished.row.status == NT_FINISHED &&
		      tail->last_finished.row.id > unmatched->row.id))
			g_ptr_array_add(found, unmatched);
	}
	g_ptr_array_sort(found, by_issue);
	return found;
}

static void find_blockages(Waits *waits, GHashTable *known, struct waiter *waiter)
{
	const struct tail *tail = waiter->tail;
	g_autoptr(GPtrArray) unmatched = unmatched_of(tail);
	g_autoptr(GHashTable) blocked_comms = g_hash_table_new(NULL, NULL);
	bool in_first_group = true;

	for (unsigned i = 0; i < unmatched->len; i++)
		enter(waits, known, waiter, unmatched->pdata[i]);
	for (unsigned i = 0; i < tail->open->len; i++) {
		const struct operation *open = open_at(tail, i);
		unsigned before = waiter->blockages->len;

		/* A communicator's later operations are only behind its first. */
		in_first_group = !g_hash_table_contains(blocked_comms, open->comm) ||
				 (in_first_group && open->row.flags & NT_GROUPED);
		if (!in_first_group)
			continue;
		if (!is_not_started(tail, open)) {
			enter(waits, known, waiter, open);
		} else if (!waiter->first && open->row.status >= NT_CALLED) {
			waiter->first = open;
			waiter->first_not_started = true;
		}
		if (open->row.status >= NT_CALLED || waiter->blockages->len > before)
			g_hash_table_add(blocked_comms, (void *)open->comm);
	}
}

/* Finds when it last got anywhere, and returns whether anything of it may be unfinished. */
static bool time_wait(struct waiter *waiter)
{
	const struct tail *tail = waiter->tail;
	g_autoptr(GPtrArray) unmatched = unmatched_of(tail);
	bool unfinished = false;

	waiter->since_ns = tail->last_done_ns
				   ? tail->last_done_ns
				   : tail->end_ns - (tail->rank->end_ns - tail->rank->start_ns);
	if (tail->open->len)
		waiter->since_ns = MAX(waiter->since_ns, open_at(tail, 0)->row.start_ns);
	for (unsigned i = 0; i < tail->open->len; i++)
		unfinished |= open_at(tail, i)->row.status >= NT_CALLED;
	for (unsigned i = 0; i < unmatched->len; i++)
		if (((struct operation *)unmatched->pdata[i])->row.status == NT_FINISHED)
			waiter->since_ns =
				MIN(waiter->since_ns,
				    ((struct operation *)unmatched->pdata[i])->row.start_ns);
	waiter->waited_ns = is_dump(tail->rank) ? MAX(tail->end_ns - waiter->since_ns, LONG_WAIT_NS)
						: tail->end_ns - waiter->since_ns;
	return unfinished || unmatched->len || tail->open->len;
}

/* Tells the ranks that stopped writing when the hang began from those that waited through it. */
static void find_the_gone(Waits *waits, int64_t first_wait_ns, int64_t last_end_ns)
{
	for (struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++) {
		const struct rank *rank = waiter->tail->rank;
		bool ended_early = rank->last.ending == NT_STILL_RUNNING && !is_dump(rank) &&
				   waiter->tail->end_ns < last_end_ns - slack_ns(rank);

		waiter->is_gone =
			ended_early && (waiter->waited_ns < LONG_WAIT_NS ||
					waiter->tail->end_ns < first_wait_ns + LONG_WAIT_NS / 2);
		waiter->is_cut = waiter->is_gone &&
				 (rank_damaged_frames(rank) ||
				  waiter->tail->end_ns < first_wait_ns - 2 * slack_ns(rank));
		waiter->is_busy = !waiter->is_gone && waiter->waited_ns < LONG_WAIT_NS / 2 &&
				  rank->last.ending == NT_STILL_RUNNING;
	}
}

static void reach(Waits *waits, struct blockage *blockage, GQueue *to_visit)
{
	if (blockage->is_reached)
		return;
	blockage->is_reached = true;
	for (enum stance stance = GONE; stance <= NOT_STARTED && !blockage->is_explained;
	     stance++) {
		g_autoptr(GPtrArray) ranks = blockage_ranks(blockage, stance);

		for (unsigned r = 0; r < ranks->len; r++) {
			struct waiter *awaited =
				&waits->waiters[((struct rank *)ranks->pdata[r])->index];

			if (!awaited->awaited_in)
				g_queue_push_tail(to_visit, awaited);
			if (awaited->awaited_in &&
			    awaited->awaited_in->since_ns <= blockage->since_ns)
				continue;
			awaited->awaited_in = blockage;
			awaited->awaited_as = stance;
		}
	}
}

static void follow_waits(Waits *waits)
{
	GQueue to_visit = G_QUEUE_INIT;

	for (struct waiter *waiter = waits->waiters;
	     waiter < waits->waiters + waits->launch->ranks->len; waiter++) {
		if (waiter->waited_ns < LONG_WAIT_NS || !waiter->first ||
		    (waiter->first_not_started &&
		     waiter->first->comm->notes & NT_NOTE_GROUPED_BROADCAST))
			continue;
		waits->hang_ns =
			waits->hang_ns ? MIN(waits->hang_ns, waiter->since_ns) : waiter->since_ns;
		g_queue_push_tail(&to_visit, waiter);
	}
	for (struct waiter *waiter; (waiter = g_queue_pop_head(&to_visit));)
		for (unsigned b = 0; b < waiter->blockages->len && !waiter->is_busy; b++)
			reach(waits, waiter->blockages->pdata[b], &to_visit);
}

Waits *waits_find(const struct launch *launch, const struct tail *tails, const int64_t *mismatch_ns,
		  double step_ns)
{
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	int64_t first_wait_ns = INT64_MAX, last_end_ns = 0;
	Waits *waits = g_new(Waits, 1);

	*waits = (Waits){ launch, g_new0(struct waiter, launch->ranks->len),
			  g_ptr_array_new_with_free_func(blockage_free),
			  .step_ns = step_ns > 0 ? step_ns : 0 };
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		struct waiter *waiter = &waits->waiters[r];

		*waiter = (struct waiter){ &tails[r], g_ptr_array_new() };
		if (time_wait(waiter) && waiter->waited_ns >= LONG_WAIT_NS) {
			first_wait_ns = MIN(first_wait_ns, waiter->since_ns);
			last_end_ns = MAX(last_end_ns, tails[r].end_ns);
		}
	}
	if (!last_end_ns)
		return waits;
	find_the_gone(waits, first_wait_ns, last_end_ns);
	for (unsigned r = 0; r < launch->ranks->len; r++)
		if (!waits->waiters[r].is_gone)
			find_blockages(waits, known, &waits->waiters[r]);
	for (unsigned b = 0; b < waits->blockages->len; b++) {
		struct blockage *blockage = waits->blockages->pdata[b];

		blockage->is_explained = mismatch_ns[blockage->operation.comm->index] != 0;
	}
	follow_waits(waits);
	return waits;
}

void waits_free(Waits *waits)
{
	for (unsigned r = 0; r < waits->launch->ranks->len; r++)
		g_ptr_array_unref(waits->waiters[r].blockages);
	g_ptr_array_unref(waits->blockages);
	g_free(waits->waiters);
	g_free(waits);
}
