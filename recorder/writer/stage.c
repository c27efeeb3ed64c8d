#include "recorder/writer/stage.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/progress.h"
#include "recorder/writer/totals.h"
#include "recorder/writer/transfers.h"

/* With no known cause, this many stale stamps in a row mean that the GPU's timer was set back. */
enum { STALE_UNTIL_BELIEVED = 64 };

bool stage_exchange_is_proven(struct pending *leader)
{
	uint64_t last_id = 0;

	for (struct pending *part = first_part(leader); part; part = next_part(part))
		last_id = most(last_id, part->row.id);
	return leader->member->lane->latest_started_id > last_id + 1;
}

enum nt_status stage_status(struct pending *pending)
{
	enum nt_status worst = NT_FINISHED;
	bool started = false;

	if (!pending->leader)
		return progress_status(pending);
	for (struct pending *part = first_part(pending); part; part = next_part(part)) {
		worst = most(worst, progress_status(part));
		started |= part->kernel.started != 0;
	}
	if (worst == NT_QUEUED && started)
		return NT_RUNNING;
	if (worst > NT_ISSUED)
		return worst;
	return stage_exchange_is_proven(pending) ? NT_FINISHED : NT_ISSUED;
}

/* A communicator's kernels run in turn, so a start no later than an earlier kernel's is a repeat.
 */
static bool repeats_earlier_stamps(const struct pending *pending, uint64_t start_gpu_ns,
				   bool for_good)
{
	struct member *member = pending->member;
	bool same_plan = pending->plan && pending->plan == member->stamped_plan;
	bool stale = start_gpu_ns < member->stamped_gpu_ns ||
		     (start_gpu_ns == member->stamped_gpu_ns && pending->plan);

	if (same_plan ||
	    (member->stamped_task && comes_before(pending->number, member->stamped_task)))
		return false;
	if (!for_good)
		return stale;
	if (stale && (member->suspect || ++member->stale_in_a_row < STALE_UNTIL_BELIEVED))
		return true;
	member->stale_in_a_row = 0;
	member->stamped_task = pending->number;
	member->stamped_plan = pending->plan;
	member->stamped_gpu_ns = start_gpu_ns;
	return false;
}

static void stage_stamps(struct staged_operation *staged, struct pending *pending, bool for_good)
{
	uint64_t start = UINT64_MAX, end = 0, start_tick = 0, end_tick = 0;
	bool open = false;

	for (struct pending *part = first_part(pending); part; part = next_part(part)) {
		const struct kernel_progress *kernel = &part->kernel;

		if (kernel->started && kernel->start_gpu_ns < start) {
			start = kernel->start_gpu_ns;
			start_tick = kernel->start_tick;
		}
		if (kernel->end_gpu_ns > end) {
			end = kernel->end_gpu_ns;
			end_tick = kernel->end_tick;
		}
		open |= (kernel->started & ~kernel->ended) != 0;
	}
	if (start == UINT64_MAX)
		return;
	if (!start || start >> 62 || end >> 62 || (end && end < start) ||
	    repeats_earlier_stamps(pending, start, for_good)) {
		comm_note(pending->member->comm, NT_NOTE_STALE_TIMES);
		return;
	}
	staged->start_gpu_ns = start;
	staged->start_noticed_ns = start_tick ? clock_time_ns(start_tick) : 0;
	staged->end_gpu_ns = open ? 0 : end;
	staged->end_noticed_ns = end_tick ? clock_time_ns(end_tick) : 0;
	/* A batch's end stamp marks its first send, not its last message. */
	staged->end_is_early = pending->shares_batch || pending->leader;
	staged->suspect = pending->suspect;
}

static void stage_transfers(struct staged_operation *staged, struct pending *pending,
			    enum nt_table_id table)
{
	int64_t start_ns = INT64_MAX, end_ns = 0;

	for (struct pending *part = first_part(pending); part; part = next_part(part)) {
		for (struct folded_transfer *t = part->transfers; t; t = t->next) {
			start_ns = least(start_ns, t->row.start_ns);
			end_ns = most(end_ns, t->row.start_ns + t->row.duration_ns);
			/* Some may have finished before the all-to-all was recognised. */
			t->row.operation = staged->row.id;
			t->row.func = staged->row.func;
			transfer_write(pending->member->lane, table, &t->row);
		}
	}
	if (!end_ns || staged->row.status >= NT_CALLED)
		return;
	staged->row.timing = NT_NETWORK_TIMED;
	staged->row.start_ns = start_ns;
	staged->row.duration_ns = end_ns - start_ns;
}

/* When it ended, as near as is known before its stamps are on the host's clock. */
static int64_t rough_end_ns(const struct staged_operation *staged)
{
	return most(most(staged->row.issue_ns, staged->end_noticed_ns),
		    staged->row.start_ns + staged->row.duration_ns);
}

static void stage_exchange(struct staged_operation *staged, struct pending *leader, bool for_good)
{
	struct nt_operation *row = &staged->row;

	row->seq = leader->exchange_seq;
	row->numbering = NT_BY_EXCHANGE;
	row->count = row->channels = 0;
	row->peer = 0;
	for (struct pending *part = first_part(leader); part; part = next_part(part)) {
		if (for_good && row->status < NT_CALLED)
			total_message(part, rough_end_ns(staged));
		else
			list_message(part, for_good ? NT_MESSAGES : NT_OPEN_MESSAGES, row->status);
	}
}

void stage_operation(struct pending *pending, enum nt_table_id table, enum nt_status status,
		     unsigned flags)
{
	struct staged_operation *written, staged = { .row = pending->row };
	bool for_good = table == NT_OPERATIONS;

	staged.row.status = status;
	staged.row.flags |= flags;
	if (pending->leader)
		staged.row.func = NT_ALL_TO_ALL;
	stage_stamps(&staged, pending, for_good);
	stage_transfers(&staged, pending, for_good ? NT_TRANSFERS : NT_OPEN_TRANSFERS);
	if (pending->leader)
		stage_exchange(&staged, pending, for_good);
	written = lane_row(pending->member->lane, table, rough_end_ns(&staged));
	if (written)
		*written = staged;
}
