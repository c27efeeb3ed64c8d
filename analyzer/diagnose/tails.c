#include "analyzer/diagnose/tails.h"

#include "analyzer/run/keys.h"

#define IDLE_SPELL_NS (300 * MILLISECOND_NS)

/* Abandoned transfers are the last ones written, but for a few that finished on other channels. */
enum { MOST_TRANSFERS = 4096 };

static uint64_t key_of(const struct comm *comm, unsigned func, unsigned numbering, int peer)
{
	return (uint64_t)comm->index << 32 |
	       (nt_is_p2p(func) ? (unsigned)peer & 0xfffff : 0) << 12 | func << 4 |
	       (numbering & 15);
}

const struct progress *tail_progress(const struct tail *tail, const struct comm *comm,
				     unsigned func, unsigned numbering, int peer)
{
	return g_hash_table_lookup(tail->progress,
				   &(uint64_t){ key_of(comm, func, numbering, peer) });
}

static struct progress *progress_of(struct tail *tail, const struct op_shape *shape)
{
	uint64_t key =
		key_of(shape->comm, shape->keys.func, shape->keys.numbering, shape->keys.peer);
	struct progress *progress = g_hash_table_lookup(tail->progress, &key);

	if (!progress) {
		progress = g_new0(struct progress, 1);
		progress->key = key;
		g_hash_table_add(tail->progress, progress);
	}
	return progress;
}

/* The high half ignores the size. */
static uint32_t kind_of(const struct nt_operation *row)
{
	uint32_t plain =
		((row->comm * 31u + row->func) * 65599 + (nt_is_p2p(row->func) ? row->peer : 0)) *
		2654435761u;

	return (plain & 0xffff0000) |
	       (uint32_t)((operation_signature(row) + plain) * 0x9e3779b97f4a7c15u >> 48);
}

static inline unsigned pair_slot(uint32_t before, uint32_t kind)
{
	return ((before >> 16) * 40503u + (kind >> 16)) * 2654435761u >> 21;
}

static inline unsigned triple_slot(uint32_t earlier, uint32_t before, uint32_t kind)
{
	return HABIT_SLOTS / 2 +
	       (((earlier * 40503u + before) * 40503u + kind) * 2654435761u >> 21);
}

static inline void count_habit(uint8_t *habit)
{
	*habit += *habit < UINT8_MAX;
}

struct shape_notes {
	struct progress *progress;
	uint32_t kind;
};

static void note_awaited(struct tail *tail, const struct op_batch *batch, size_t row)
{
	const struct meeting *meeting = batch->meeting[row];
	const struct op_shape *shape = &batch->shapes[batch->shape[row]];
	int64_t awaited_ns = 0;
	bool for_gpu;

	if (shape->gpu_timed)
		awaited_ns = batch->start_ns[row] - meeting->first_start_ns;
	else if (meeting->issue.comm_rank == shape->comm_rank && meeting->arrived > 1)
		awaited_ns = meeting->issue.ns - meeting->issue.second_ns;
	for_gpu = batch->start_ns[row] - batch->issue_ns[row] > awaited_ns / 2;
	tail->longest_awaited_ns[for_gpu] = MAX(tail->longest_awaited_ns[for_gpu], awaited_ns);
	tail->idle_spells += awaited_ns > IDLE_SPELL_NS;
}

static void note_history(struct tail *tail, const struct op_batch *batch,
			 const struct shape_notes *notes)
{
	uint32_t earlier = tail->last_kinds[0], before = tail->last_kinds[1];
	int64_t done_ns = tail->last_done_ns ? tail->last_done_ns + batch->jump_ns : 0;
	size_t last = SIZE_MAX;

	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		uint32_t kind = notes[batch->shape[i]].kind;
		int64_t pause_ns = batch->start_ns[i] - done_ns;

		if (G_UNLIKELY(!shape->counted)) {
			struct operation abandoned = operation_from(batch, i);

			g_array_append_val(tail->open, abandoned);
			continue;
		}
		count_habit(&tail->uses[kind % G_N_ELEMENTS(tail->uses)]);
		count_habit(&tail->habits[pair_slot(before, kind)]);
		count_habit(&tail->habits[triple_slot(earlier, before, kind)]);
		earlier = before;
		before = kind;
		/* A communicator's first operations wait for connections. */
		count_habit(&tail->comm_uses[shape->keys.comm % G_N_ELEMENTS(tail->comm_uses)]);
		if ((batch->seq[i] ||
		     tail->comm_uses[shape->keys.comm % G_N_ELEMENTS(tail->comm_uses)] > 8) &&
		    done_ns && batch->meeting[i] && batch->meeting[i]->complete) {
			if (G_UNLIKELY(pause_ns > IDLE_SPELL_NS))
				note_awaited(tail, batch, i);
			tail->longest_pause_ns = MAX(tail->longest_pause_ns, pause_ns);
			tail->longest_operation_ns = MAX(tail->longest_operation_ns,
							 batch->end_ns[i] - batch->start_ns[i]);
		}
		last = batch->end_ns[i] >= done_ns ? i : last;
		tail->finished_below_id = shape->keys.status == NT_FINISHED
						  ? MAX(tail->finished_below_id, batch->id[i] + 1)
						  : tail->finished_below_id;
		done_ns = MAX(done_ns, batch->end_ns[i]);
	}
	tail->last_kinds[0] = earlier;
	tail->last_kinds[1] = before;
	tail->last_done_ns = done_ns;
	if (last != SIZE_MAX)
		tail->last_finished = operation_from(batch, last);
	for (size_t i = batch->count - MIN(batch->count, RECENT_OPERATIONS); i < batch->count; i++)
		if (batch->shapes[batch->shape[i]].counted)
			tail->recent[tail->recent_count++ % RECENT_OPERATIONS] =
				operation_from(batch, i);
}

static void on_operations(void *data, const struct op_batch *batch)
{
	struct tail *tail = (struct tail *)data + batch->rank->index;
	g_autofree struct shape_notes *notes = g_new0(struct shape_notes, batch->shape_count);

	for (size_t s = 0; s < batch->shape_count; s++) {
		const struct op_shape *shape = &batch->shapes[s];

		notes[s] = (struct shape_notes){ shape->comm ? progress_of(tail, shape) : NULL,
						 kind_of(&shape->keys) };
		tail->had_gpu_times |= shape->keys.timing == NT_GPU_TIMED ||
				       shape->keys.timing == NT_GPU_END_EARLY;
	}
	for (size_t i = 0; i < batch->count; i++) {
		struct progress *progress = notes[batch->shape[i]].progress;
		const struct meeting *meeting = batch->meeting[i];

		prefetch_meeting(batch, i);
		if (!progress)
			continue;
		progress->issued = MAX(progress->issued, batch->seq[i] + 1);
		if (!meeting || meeting->complete)
			progress->unmatched.comm = NULL;
		else if (!progress->unmatched.comm)
			progress->unmatched = operation_from(batch, i);
	}
	if (!batch->in_flight)
		note_history(tail, batch, notes);
	for (size_t i = 0; batch->in_flight && i < batch->count; i++) {
		struct operation operation = operation_from(batch, i);

		if (operation.row.status != NT_FINISHED) {
			g_array_append_val(tail->open, operation);
			continue;
		}
		tail->finished_below_id = MAX(tail->finished_below_id, batch->id[i] + 1);
		if (batch->end_ns[i] > tail->last_done_ns) {
			tail->last_finished = operation;
			tail->last_done_ns = batch->end_ns[i];
		}
	}
}

static void on_transfers(void *data, const struct rank *rank, const struct nt_transfer *rows,
			 size_t count)
{
	GArray *kept = ((struct tail *)data)[rank->index].transfers;

	for (size_t i = 0; rank->last.unfinished_operations && i < count; i++) {
		if (rows[i].channel < 0 || !rows[i].open_steps)
			continue;
		if (kept->len == MOST_TRANSFERS)
			g_array_remove_range(kept, 0, MOST_TRANSFERS / 2);
		g_array_append_vals(kept, &rows[i], 1);
	}
}

static void carry_progress(Parcel *parcel, void *progress, void *launch)
{
	operation_mend(parcel, launch, &((struct progress *)progress)->unmatched);
}

static void carry_tail(Parcel *parcel, void *data, const struct rank *rank)
{
	struct tail *tail = (struct tail *)data + rank->index;

	carry_set(parcel, tail->progress, sizeof(struct progress), carry_progress, rank->launch);
	operations_carry(parcel, rank->launch, tail->open);
	carry_array(parcel, tail->transfers);
	CARRY_FROM(parcel, tail, last_finished);
	operation_mend(parcel, rank->launch, &tail->last_finished);
	for (unsigned i = 0; i < RECENT_OPERATIONS; i++)
		operation_mend(parcel, rank->launch, &tail->recent[i]);
}

const struct visitor_kind tails_kind = { tails_begin, (GDestroyNotify)tails_free, carry_tail };

struct visitor tails_begin(const struct launch *launch)
{
	struct tail *tails = g_new0(struct tail, launch->ranks->len + 1);

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		tails[r].rank = launch->ranks->pdata[r];
		tails[r].progress = g_hash_table_new_full(hash_of_key, g_int64_equal, g_free, NULL);
		tails[r].open = g_array_new(FALSE, FALSE, sizeof(struct operation));
		tails[r].transfers = g_array_new(FALSE, FALSE, sizeof(struct nt_transfer));
	}
	return (struct visitor){ tails, .operations = on_operations, .transfers = on_transfers,
				 .kind = &tails_kind };
}

static int by_id(const void *left, const void *right)
{
	const struct operation *a = left, *b = right;

	return ORDER(a->row.id, b->row.id);
}

/* A rank may abort a communicator and go on with a new one. That is not how it ended. */
static void forget_what_it_outlived(struct tail *tail)
{
	for (unsigned i = tail->open->len; i-- > 0;) {
		const struct operation *open = &g_array_index(tail->open, struct operation, i);

		if (open->row.flags & NT_ABANDONED && tail->last_finished.comm &&
		    tail->last_finished.row.id > open->row.id &&
		    tail->last_finished.comm->opened_ns > open->comm->opened_ns &&
		    tail->last_finished.row.issue_ns > open->row.issue_ns + SECOND_NS)
			g_array_remove_index(tail->open, i);
	}
}

/* Kernel events that close at once, or never come, let a stuck operation be written as issued. */
static void reopen_the_unproven(struct tail *tail)
{
	for (unsigned i = 0; i < MIN(tail->recent_count, RECENT_OPERATIONS); i++) {
		if (tail->recent[i].row.status != NT_ISSUED ||
		    tail->recent[i].row.id < tail->finished_below_id)
			continue;
		tail->has_unproven = true;
		if (tail->had_gpu_times)
			g_array_append_val(tail->open, tail->recent[i]);
	}
}

struct tail *tails_end(void *data, const struct clock_report *clocks)
{
	struct tail *tails = data;

	for (struct tail *tail = tails; tail->rank; tail++) {
		const struct rank *rank = tail->rank;

		forget_what_it_outlived(tail);
		reopen_the_unproven(tail);
		g_array_sort(tail->open, by_id);
		g_array_append_vals(tail->transfers, rank->open_transfers->data,
				    rank->open_transfers->len);
		tail->end_ns = clock_report_align(&clocks[rank->clock_index], rank->end_ns);
	}
	return tails;
}

void tails_free(struct tail *tails)
{
	for (struct tail *tail = tails; tail->rank; tail++) {
		g_hash_table_unref(tail->progress);
		g_array_unref(tail->open);
		g_array_unref(tail->transfers);
	}
	g_free(tails);
}

static const struct operation *later_before(const struct operation *best,
					    const struct operation *other, uint64_t id)
{
	return other->row.id < id && (!best || other->row.id > best->row.id) ? other : best;
}

const struct operation *tail_before(const struct tail *tail, uint64_t id)
{
	const struct operation *best = NULL;

	for (unsigned i = 0; i < MIN(tail->recent_count, RECENT_OPERATIONS); i++)
		best = later_before(best, &tail->recent[i], id);
	for (unsigned i = 0; i < tail->open->len; i++)
		best = later_before(best, &g_array_index(tail->open, struct operation, i), id);
	return best;
}

enum novelty tail_novelty(const struct tail *tail, const struct operation *operation)
{
	const struct operation *before = tail_before(tail, operation->row.id);
	const struct operation *earlier = before ? tail_before(tail, before->row.id) : NULL;
	/* Unless it was left unfinished, it has counted itself. */
	unsigned itself = operation->row.status < NT_CALLED;

	if (before &&
	    tail->habits[pair_slot(kind_of(&before->row), kind_of(&operation->row))] <= itself)
		return NEW;
	if (earlier && tail->habits[triple_slot(kind_of(&earlier->row), kind_of(&before->row),
						kind_of(&operation->row))] <= itself)
		return NEW_BY_SIZE;
	return USUAL;
}

bool tail_knows_place(const struct tail *tail, const struct operation *operation)
{
	const struct operation *before = tail_before(tail, operation->row.id);

	return before && tail_before(tail, before->row.id);
}

bool tail_uses_often(const struct tail *tail, const struct operation *operation)
{
	return tail->uses[kind_of(&operation->row) % G_N_ELEMENTS(tail->uses)] > 2;
}
