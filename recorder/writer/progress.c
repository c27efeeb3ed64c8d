#include "recorder/writer/progress.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/level.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/join.h"

/* How long the proxy may take to report what has already happened. */
#define GRACE (100 * MILLISECOND)

/* Or, when operations come fast, how many later ones. NCCL's own ring holds 64. */
enum { GRACE_TASKS = 256 };

static bool kernel_is_open(const struct pending *pending)
{
	return pending->kernel.started & ~pending->kernel.ended;
}

bool progress_kernel_complete(const struct pending *pending)
{
	return pending->kernel.end_tick ||
	       (pending->expected && !kernel_is_open(pending) &&
		__builtin_popcountll(pending->kernel.ended) >= pending->expected);
}

/* Drifted channels close at once, whatever the kernel does, and count as ended but not started. */
static bool kernel_finished(const struct pending *pending)
{
	return pending->kernel.started && progress_kernel_complete(pending);
}

static bool awaits_kernel(const struct pending *pending)
{
	return pending->wants_kernel && !progress_kernel_complete(pending);
}

enum nt_status progress_status(const struct pending *pending)
{
	bool moved_data = pending->transfers;

	if (pending->stage == STAGE_CALL)
		return join_call_looks_bare(pending) ? NT_ISSUED : NT_CALLED;
	if (kernel_is_open(pending))
		return NT_RUNNING;
	if (pending->begun_transfers)
		return awaits_kernel(pending) && !pending->kernel.started && !moved_data
			       ? NT_QUEUED
			       : NT_TRANSFERRING;
	if (kernel_finished(pending) ||
	    (moved_data && !pending->open_transfers && !awaits_kernel(pending)))
		return NT_FINISHED;
	return awaits_kernel(pending) && !pending->kernel.started && !moved_data ? NT_QUEUED
										 : NT_ISSUED;
}

void progress_note_ran(const struct pending *pending)
{
	struct member *member = pending->member;
	bool by_kernel = pending->kernel.started & pending->kernel.ended;
	uint64_t tick = most(pending->kernel.start_tick, pending->kernel.end_tick);
	int64_t ran_ns;

	if ((!by_kernel && !pending->transfers) ||
	    (member->ran_task && comes_before(pending->number, member->ran_task)))
		return;
	if (!by_kernel)
		ran_ns = pending_network_end_ns(pending);
	else /* With no tick, it started just after another that has one. */
		ran_ns = tick ? clock_time_ns(tick) : most(member->ran_ns, pending->row.issue_ns);
	member->ran_task = pending->number;
	member->ran_plan = pending->plan;
	member->ran_ns = ran_ns;
	member->lane->last_completion_ns = most(member->lane->last_completion_ns, ran_ns);
}

bool progress_task_is_overtaken(const struct member *member, uint32_t task, uint32_t plan,
				int64_t now_ns)
{
	return member->ran_task && comes_before(task, member->ran_task) &&
	       (!plan || plan != member->ran_plan) &&
	       (now_ns - member->ran_ns > GRACE || member->ran_task - task > GRACE_TASKS);
}

/* One node's communicator that has launched many tasks since, and never had a transfer. */
static bool needs_no_network(const struct pending *pending)
{
	const struct member *member = pending->member;

	return member->lane->comms[member->index].nodes == 1 && !member->had_transfers &&
	       member->last_task - pending->number > GRACE_TASKS;
}

/* Before v4, NCCL announces a proxy operation only when its turn comes. */
static bool awaits_its_turn(const struct pending *pending, int64_t now_ns)
{
	return now_ns - pending->in_line_ns <= GRACE &&
	       (pending->open_transfers || pending->member->lane->process->interface < 4);
}

bool progress_is_over(const struct pending *pending, int64_t now_ns)
{
	const struct member *member = pending->member;

	if (pending->stage != STAGE_TASK)
		return pending->stage != STAGE_CALL;
	/* The rest of its batch may yet make it part of an all-to-all. */
	if (pending->batch && pending->batch == member->open_batch && !pending->leader &&
	    now_ns - member->batch_ns < 10 * GRACE)
		return false;
	if (pending->begun_transfers || awaits_its_turn(pending, now_ns))
		return false;
	/* A task's proxy operations start before its kernel events do. A message to self has
	 * neither. */
	if (!pending->open_transfers &&
	    (pending->to_self || (pending->wants_kernel && progress_kernel_complete(pending))))
		return true;
	if (progress_task_is_overtaken(member, pending->number, pending->plan, now_ns))
		return true;
	if (pending->open_transfers || awaits_kernel(pending))
		return false;
	return level_now() == LEVEL_CALLS || needs_no_network(pending) ||
	       now_ns - most(pending->row.issue_ns, pending_network_end_ns(pending)) > GRACE;
}
