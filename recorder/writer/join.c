#include "recorder/writer/join.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/proxy.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/totals.h"
#include "recorder/writer/transfers.h"

#include <string.h>

enum { RECENT_GROUPS = 64 };

static int64_t latest_ns;

/* A group's stop names only the first of its communicators, so the others look it up here. */
static struct {
	uint32_t group;
	int64_t ns;
} returns[RECENT_GROUPS];

void join_start(void)
{
	memset(returns, 0, sizeof(returns));
	members_forget_all();
	pending_forget_all();
}

int64_t join_latest_ns(void)
{
	return latest_ns;
}

static bool group_returned(struct member *member)
{
	if (!member->group_returned &&
	    returns[member->group % RECENT_GROUPS].group == member->group) {
		member->group_returned = true;
		member->returned_ns = returns[member->group % RECENT_GROUPS].ns;
	}
	return member->group_returned;
}

static void on_return(struct member *member, const struct time_message *message)
{
	uint32_t group = message->head.number;

	returns[group % RECENT_GROUPS].group = group;
	returns[group % RECENT_GROUPS].ns = message->tick ? clock_time_ns(message->tick) : 0;
	if (member)
		group_returned(member);
}

/* A kernel launch that no task followed: a graph capture, or a call queued behind a replay. Its
 * tasks come later, and are then operations of their own. */
static bool group_was_deferred(const struct member *member)
{
	return member->group_launched && !member->group_has_tasks;
}

bool join_call_looks_bare(const struct pending *call)
{
	struct member *member = call->member;

	return group_returned(member) && !group_was_deferred(member) &&
	       (call->row.func == NT_BROADCAST || member->group_has_tasks ||
		member->had_bare_calls);
}

void join_resolve_calls(struct member *member)
{
	while (member->first_call) {
		struct pending *call = member->first_call;
		bool task_was_dropped =
			member->seen_dropped_tasks != ACQUIRE(member->comm->dropped_tasks);

		member->seen_dropped_tasks += task_was_dropped;
		if (task_was_dropped || group_was_deferred(member)) {
			pending_file(call, STAGE_GONE, 0);
			continue;
		}
		/* The only message that NCCL does not launch is one to self, in place. */
		if (nt_is_p2p(call->row.func))
			call->row.peer = member->lane->comms[member->index].rank;
		member->had_bare_calls = member->suspect = true;
		pending_file(call, STAGE_BARE_CALL, 0);
	}
}

static void on_call(struct member *member, const struct call_message *call)
{
	bool same_group = call->group == member->group;
	struct pending *pending;

	if (!same_group) {
		join_resolve_calls(member);
		member->group = call->group;
		member->group_launched = member->group_has_tasks = member->group_returned = false;
		member->group_ns = latest_ns;
	}
	pending = pending_new(member, latest_ns);
	if (!pending)
		return;
	pending->row.func = call->func;
	pending->row.type = call->type;
	pending->row.count = call->count;
	pending->row.peer = call->root;
	pending->row.seq = call->seq;
	pending->row.numbering = NT_BY_CALL;
	pending->row.flags =
		call->group && call->group == member->lane->last_group ? NT_GROUPED : 0;
	member->lane->last_group = call->group;
	pending_file(pending, STAGE_CALL, call->head.number);
}

static struct pending *pending_for_task(struct member *member, const struct task_message *task)
{
	struct pending *pending = task->call ? pending_find(member, STAGE_CALL, task->call) : NULL;

	/* Replays that were queued before the call have been launched since, and come first. */
	if (pending && pending->row.id < member->last_replay_id) {
		pending_file(pending, STAGE_GONE, 0);
	} else if (pending) {
		member->group_launched = member->group_has_tasks = true;
		return pending;
	}
	pending = pending_new(member, latest_ns);
	if (!pending)
		return NULL;
	if (task->captured || task->call || task->numbering == NT_BY_REPLAY) {
		pending->row.flags = NT_REPLAYED;
		member->suspect = true;
		member->last_replay_id = pending->row.id;
	}
	if (task->plan && task->plan == member->last_plan)
		pending->row.flags |= NT_GROUPED;
	return pending;
}

static void note_batch(struct member *member, struct pending *pending,
		       const struct task_message *task)
{
	struct pending *before = pending_find(member, STAGE_TASK, task->head.number - 1);

	pending->batch = member->open_batch = task->batch;
	pending->to_self = task->peer == member->lane->comms[member->index].rank;
	member->batch_ns = latest_ns;
	member->suspect = true;
	if (before && before->batch == task->batch)
		before->shares_batch = pending->shares_batch = true;
}

static void on_task(struct member *member, const struct task_message *task)
{
	struct pending *pending = pending_for_task(member, task);
	struct nt_operation *row = pending ? &pending->row : NULL;

	member->last_task = task->head.number;
	member->last_plan = task->plan;
	if (!pending)
		return;
	if (!task->copy_engine || pending->stage != STAGE_CALL) {
		row->seq = task->seq;
		row->numbering = task->numbering;
	}
	row->func = task->func;
	row->type = task->type;
	row->count = task->count;
	row->peer = task->peer;
	row->algo = task->algo;
	row->proto = task->proto;
	row->channels = task->channels;
	pending->plan = task->plan;
	pending->expected = task->expected;
	pending->wants_kernel = task->wants_kernel;
	if (task->batch)
		note_batch(member, pending, task);
	pending->suspect = member->suspect && member->lane->process->interface >= 5;
	pending_file(pending, task->copy_engine ? STAGE_BARE_CALL : STAGE_TASK, task->head.number);
}

static void on_exchange(struct member *member, const struct exchange_message *exchange)
{
	struct pending *leader = NULL, *chain = NULL;

	member->open_batch = 0;
	for (uint32_t task = exchange->head.number; !comes_before(task, exchange->first); task--) {
		struct pending *message = pending_find(member, STAGE_TASK, task);

		if (!message || !message->batch || message->leader)
			continue;
		message->next_message = chain;
		chain = message;
		leader = !leader || message->row.id < leader->row.id ? message : leader;
	}
	if (!leader)
		return;
	for (struct pending *message = chain; message; message = message->next_message)
		message->leader = leader;
	leader->settled = false;
	leader->first_message = chain;
	leader->exchange_seq = exchange->seq;
	leader->row.sent = exchange->sent;
	leader->row.received = exchange->received;
}

static void on_kernel(struct member *member, const struct kernel_message *kernel)
{
	struct pending *pending = pending_find(member, STAGE_TASK, kernel->head.number);

	if (pending)
		pending_merge_kernel(pending, &kernel->progress);
	else if (member->given_up_task &&
		 !comes_before(member->given_up_task, kernel->head.number) &&
		 kernel->progress.end_tick)
		member->lane->counts.orphan_events++;
}

static void on_transfer(struct member *member, const struct transfer_progress *progress)
{
	struct pending *pending =
		progress->task ? pending_find(member, STAGE_TASK, progress->task) : NULL;
	struct nt_transfer row = transfer_row(member, pending, progress);

	member->had_transfers = true;
	if (row.is_send && row.steps)
		total_channel(member->lane, &row, progress);
	if (!pending || !transfer_fold(pending, &row))
		transfer_write(member->lane, NT_TRANSFERS, &row);
	if (!pending && progress->task)
		member->lane->counts.orphan_events++;
}

static void on_event(const struct event_message *message)
{
	struct member *member = member_in_slot(message_slot(&message->head));
	struct lane *lane = member ? member->lane : lanes_first();
	struct nt_event *row =
		lane ? lane_row(lane, NT_EVENTS, clock_time_ns(message->event.time_ns)) : NULL;

	if (!row)
		return;
	*row = message->event;
	row->time_ns = clock_time_ns(message->event.time_ns);
}

static void note_activity(struct member *member, uint64_t tick)
{
	if (!tick)
		return;
	latest_ns = clock_time_ns(tick);
	member->lane->counts.last_activity_ns =
		most(member->lane->counts.last_activity_ns, latest_ns);
}

void join_message(const struct message *message)
{
	struct member *member = member_in_slot(message_slot(message));
	const void *body = message;

	switch (message_kind(message)) {
	case MESSAGE_OPEN:
		latest_ns = clock_time_ns(((const struct open_message *)body)->tick);
		members_open(body, latest_ns);
		return;
	case MESSAGE_CLOSE:
		latest_ns = clock_time_ns(((const struct time_message *)body)->tick);
		members_close(message_slot(message), latest_ns);
		return;
	case MESSAGE_EVENT:
		on_event(body);
		return;
	case MESSAGE_RETURN:
		on_return(member, body);
		return;
	case MESSAGE_TRANSFER:
		/* Before v4, a proxy may work for another rank before its own has said anything. */
		member = member ? member : member_in_slot(UNKNOWN_SLOT);
		break;
	default:
		break;
	}
	if (!member)
		return;

	switch (message_kind(message)) {
	case MESSAGE_CALL:
		note_activity(member, ((const struct call_message *)body)->tick);
		on_call(member, body);
		break;
	case MESSAGE_LAUNCH:
		member->group_launched |= message->number == member->group;
		break;
	case MESSAGE_TASK:
		note_activity(member, ((const struct task_message *)body)->tick);
		on_task(member, body);
		break;
	case MESSAGE_EXCHANGE:
		on_exchange(member, body);
		break;
	case MESSAGE_KERNEL:
		note_activity(member, ((const struct kernel_message *)body)->progress.end_tick);
		on_kernel(member, body);
		break;
	case MESSAGE_TRANSFER:
		note_activity(member, ((const struct transfer_message *)body)->progress.end_tick);
		on_transfer(member, &((const struct transfer_message *)body)->progress);
		break;
	default:
		break;
	}
}
