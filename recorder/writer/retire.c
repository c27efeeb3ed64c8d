#include "recorder/writer/retire.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/kernels.h"
#include "recorder/plugin/proxy.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/join.h"
#include "recorder/writer/progress.h"
#include "recorder/writer/stage.h"
#include "recorder/writer/totals.h"

/* Past this, the oldest are written as far as they got. Later events for them count as orphans. */
enum { MOST_PENDING = 24 << 10 };

/* An operation that made no progress for this long before the end was not just slow to report. */
#define HUNG SECOND

static void retire(struct pending *pending, enum nt_status status, unsigned flags)
{
	for (struct pending *part = first_part(pending); part; part = next_part(part))
		if (part->stage == STAGE_TASK && part->wants_kernel &&
		    !progress_kernel_complete(part))
			part->member->given_up_task = part->number;
	stage_operation(pending, NT_OPERATIONS, status, flags);
	for (struct pending *part = first_part(pending); part; part = next_part(part))
		pending_file(part, STAGE_GONE, 0);
}

/* Operations whose events are incomplete, but which are over. */
static void retire_as_over(struct pending *pending)
{
	bool partial = false, seen_to_run = false;

	for (struct pending *part = first_part(pending); part; part = next_part(part)) {
		partial |= part->wants_kernel && !progress_kernel_complete(part);
		seen_to_run |= part->kernel.started || part->transfers;
	}
	retire(pending, seen_to_run ? NT_FINISHED : NT_ISSUED, partial ? NT_PARTIAL : 0);
}

/* Calls `decide` for each operation, an all-to-all once, and frees those that have retired. */
static void sweep_lane(struct lane *lane, void (*decide)(struct pending *, int64_t), int64_t now_ns)
{
	for (struct pending **link = &lane->first_pending; *link;) {
		struct pending *pending = *link;

		if (pending->stage != STAGE_GONE &&
		    (!pending->leader || pending->leader == pending))
			decide(pending, now_ns);
		if (pending->stage == STAGE_GONE)
			pending_remove(lane, link);
		else
			link = &pending->next;
	}
}

static bool has_unread_messages(struct pending *pending)
{
	for (struct pending *part = first_part(pending); part; part = next_part(part))
		if (pending_is_in_backlog(part))
			return true;
	return false;
}

static void retire_if_settled(struct pending *pending, int64_t now_ns)
{
	if (pending->settled && !has_unread_messages(pending)) {
		retire_as_over(pending);
	} else if (pending_count() > MOST_PENDING) {
		if (pending->stage == STAGE_CALL)
			join_resolve_calls(pending->member);
		if (pending->stage != STAGE_GONE)
			retire(pending, NT_ISSUED, NT_PARTIAL);
	}
}

static void settle_if_over(struct pending *pending, int64_t now_ns)
{
	bool started = false;

	pending->settled = true;
	for (struct pending *part = first_part(pending); part && pending->settled;
	     part = next_part(part)) {
		pending->settled = progress_is_over(part, now_ns);
		started |= part->kernel.started != 0;
	}
	/* A hung all-to-all closes all its kernel events too. Only a later kernel proves it over.
	 */
	if (pending->leader && started)
		pending->settled &= stage_exchange_is_proven(pending);
}

static bool count_open_transfer(const struct transfer_progress *progress, void *now_ns)
{
	struct member *member = join_member(route_slot(progress->route));
	struct pending *pending =
		member && progress->task ? pending_find(member, STAGE_TASK, progress->task) : NULL;

	if (pending) {
		member->had_transfers = true;
		pending->open_transfers++;
		pending->begun_transfers += progress->begin_tick != 0;
	}
	/* Some transports start proxy operations that never do anything, and never stop. */
	return member && !pending && progress->task && !progress->begin_tick &&
	       progress_task_is_overtaken(member, progress->task, 0, *(int64_t *)now_ns);
}

/* With a backlog, the callbacks' own tables are ahead of the messages handled so far. */
static bool is_yet_to_come(uint64_t tick, int64_t now_ns)
{
	return tick && clock_time_ns(tick) > now_ns;
}

/* A connection carries its transfers in turn, so a task's may wait behind an earlier task's. */
static void note_who_waits_in_line(struct lane *lane, int64_t now_ns)
{
	for (struct pending *pending = lane->first_pending; pending; pending = pending->next) {
		if (pending->member->network_is_busy)
			pending->in_line_ns = now_ns;
		pending->member->network_is_busy |=
			pending->begun_transfers || pending_is_in_backlog(pending);
	}
}

static void look_at_open_work(int64_t now_ns)
{
	for (struct lane *lane = lanes_first(); lane; lane = lane->next) {
		for (struct pending *pending = lane->first_pending; pending;
		     pending = pending->next) {
			struct kernel_progress kernel;

			pending->open_transfers = pending->begun_transfers = 0;
			pending->member->network_is_busy = false;
			if (pending->stage != STAGE_TASK)
				continue;
			if (pending->wants_kernel && !pending->kernel.end_tick &&
			    kernel_peek(pending->member->comm, pending->number, &kernel) &&
			    !is_yet_to_come(kernel.end_tick, now_ns))
				pending_merge_kernel(pending, &kernel);
			progress_note_ran(pending);
		}
	}
	proxy_visit_open(count_open_transfer, &now_ns);
}

static void write_open_transfer(const struct transfer_progress *progress, struct member *member,
				enum nt_table_id table)
{
	struct pending *pending =
		progress->task ? pending_find(member, STAGE_TASK, progress->task) : NULL;
	struct nt_transfer row;

	if (!progress->begin_tick)
		return;
	row = transfer_row(member, pending, progress);
	transfer_write(member->lane, table, &row);
}

static bool abandon_transfer(const struct transfer_progress *progress, void *closing)
{
	struct member *member = closing;

	if (route_slot(progress->route) != member->comm->slot)
		return false;
	write_open_transfer(progress, member, NT_TRANSFERS);
	return true;
}

/* No callback tells of an abort. It shows as work still open when its communicator is freed. */
static void retire_if_closing(struct pending *pending, int64_t now_ns)
{
	struct member *member = pending->member;
	struct lane *lane = member->lane;
	enum nt_status status;

	if (!member->closing)
		return;
	status = stage_status(pending);
	if (status == NT_QUEUED && !pending->begun_transfers &&
	    member->closed_ns - lane->last_abort_ns > 60 * SECOND &&
	    (!member->had_kernels || member->closed_ns - pending->row.issue_ns < HUNG))
		status = NT_ISSUED;
	if (status < NT_CALLED ||
	    (pending->stage == STAGE_TASK && !pending->begun_transfers && status == NT_QUEUED &&
	     progress_task_is_overtaken(member, pending->number, pending->plan, INT64_MAX))) {
		retire_as_over(pending);
		return;
	}
	lane->last_abort_ns = member->closed_ns;
	lane->counts.unfinished_operations++;
	retire(pending, status, NT_ABANDONED);
}

/* The last group's calls have no later group to tell what they were. */
static void resolve_last_calls(struct member *member)
{
	bool hung = member->first_call && !member->group_launched &&
		    !join_call_looks_bare(member->first_call) &&
		    (!member->group_returned || member->returned_ns - member->group_ns > HUNG);

	if (!hung)
		join_resolve_calls(member);
}

static void close_member(struct member *member, int64_t now_ns)
{
	resolve_last_calls(member);
	proxy_visit_open(abandon_transfer, member);
	sweep_lane(member->lane, retire_if_closing, now_ns);
	join_release(member);
}

void retire_settled(int64_t now_ns, bool queue_is_known)
{
	for (struct lane *lane = lanes_first(); lane && queue_is_known; lane = lane->next)
		sweep_lane(lane, retire_if_settled, now_ns);
	look_at_open_work(now_ns);
	for (struct lane *lane = lanes_first(); lane; lane = lane->next) {
		note_who_waits_in_line(lane, now_ns);
		sweep_lane(lane, settle_if_over, now_ns);
		lane->handled_ns = most(lane->handled_ns, now_ns);
	}
	for (unsigned slot = 0; slot < join_slots_used(); slot++)
		if (join_member(slot) && join_member(slot)->closing)
			close_member(join_member(slot), now_ns);
}

/* A process may exit before its proxy has noticed that the last kernels ended. */
static void retire_unless_hung(struct pending *pending, int64_t now_ns)
{
	const struct member *member = pending->member;
	enum nt_status status = stage_status(pending);
	int64_t since_ns =
		most(member->lane->first_pending->row.issue_ns, member->lane->last_completion_ns);

	if (pending->settled || status == NT_FINISHED)
		retire_as_over(pending);
	else if (status != NT_CALLED &&
		 (now_ns - since_ns < HUNG ||
		  (status == NT_QUEUED && !member->had_kernels && !pending->begun_transfers)))
		retire(pending, NT_ISSUED, pending->wants_kernel ? NT_PARTIAL : 0);
}

void retire_at_exit(int64_t now_ns)
{
	for (unsigned slot = 0; slot < join_slots_used(); slot++)
		if (join_member(slot))
			resolve_last_calls(join_member(slot));
	for (struct lane *lane = lanes_first(); lane; lane = lane->next)
		sweep_lane(lane, retire_unless_hung, now_ns);
}

static void list_operation(struct pending *pending, int64_t now_ns)
{
	const struct member *member = pending->member;

	if (pending->stage != STAGE_CALL || !member->group_launched || member->group_has_tasks ||
	    !member->group_returned)
		stage_operation(pending, NT_OPEN_OPERATIONS, stage_status(pending), 0);
}

struct listing {
	struct lane *lane;
	int64_t now_ns;
};

static bool list_transfer(const struct transfer_progress *progress, void *data)
{
	const struct listing *listing = data;
	struct member *member = join_member(route_slot(progress->route));

	if (member && member->lane == listing->lane &&
	    !is_yet_to_come(progress->begin_tick, listing->now_ns))
		write_open_transfer(progress, member, NT_OPEN_TRANSFERS);
	return false;
}

void retire_list_open(struct lane *lane, int64_t now_ns)
{
	sweep_lane(lane, list_operation, now_ns);
	proxy_visit_open(list_transfer, &(struct listing){ lane, now_ns });
}
