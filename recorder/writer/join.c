#include "recorder/writer/join.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/proxy.h"
#include "recorder/plugin/shared.h"
#include "recorder/plugin/warning.h"
#include "recorder/writer/totals.h"

#include <stdlib.h>
#include <string.h>

enum { RECENT_GROUPS = 64 };

static struct member *members[COMM_SLOTS];
static unsigned slots_used, live_comms;
static int64_t latest_ns;

/* A group's stop names only the first of its communicators, so the others look it up here. */
static struct {
	uint32_t group;
	int64_t ns;
} returns[RECENT_GROUPS];

void join_start(void)
{
	memset(members, 0, slots_used * sizeof(*members));
	memset(returns, 0, sizeof(returns));
	slots_used = live_comms = 0;
	pending_forget_all();
}

int64_t join_latest_ns(void)
{
	return latest_ns;
}

bool join_has_live_comms(void)
{
	return live_comms;
}

struct member *join_member(unsigned slot)
{
	return members[slot] && members[slot]->lane ? members[slot] : NULL;
}

unsigned join_slots_used(void)
{
	return slots_used;
}

static struct member *member_in(unsigned slot)
{
	if (!members[slot])
		members[slot] = calloc(1, sizeof(**members));
	if (members[slot])
		members[slot]->comm = comm_in_slot(slot);
	slots_used = most(slots_used, slot + 1);
	return members[slot];
}

/* How well a lane suits a communicator. Several ranks of one cannot share a lane. Without CUDA to
 * name the GPU, the same rank in a like communicator is the best sign. */
static int suitability(const struct lane *lane, const struct gpu *gpu,
		       const struct open_message *open)
{
	int score = 1;

	if (lane->gpu.device != gpu->device || lane->comm_count == NT_NO_COMM)
		return 0;
	for (size_t i = 0; open->identified && i < lane->comm_count; i++) {
		const struct nt_communicator *comm = &lane->comms[i];

		if (!comm->closed_ns && comm->id == open->id && comm->rank != open->rank &&
		    comm->ranks == open->ranks)
			return 0;
		if (comm->rank == open->rank && comm->ranks == open->ranks)
			score = 2;
	}
	return score;
}

static struct lane *lane_for(const struct gpu *gpu, const struct open_message *open)
{
	struct lane *best = NULL;
	int best_score = 0;

	for (struct lane *lane = lanes_first(); lane; lane = lane->next) {
		int score = suitability(lane, gpu, open);

		best = score > best_score ? lane : best;
		best_score = most(score, best_score);
	}
	return best ? best : lane_new(gpu, latest_ns);
}

static bool enrol(struct member *member, struct lane *lane, const struct open_message *open)
{
	struct nt_communicator *comms =
		realloc(lane->comms, (lane->comm_count + 1) * sizeof(*comms));

	if (!comms)
		return false;
	comms[lane->comm_count] = (struct nt_communicator){
		.id = open->id,
		.name = open->name[0] ? strdup(open->name) : NULL,
		.opened_ns = latest_ns,
		.rank = open->rank,
		.ranks = open->ranks,
		.nodes = open->nodes,
		.index = lane->comm_count,
	};
	lane->comms = comms;
	lane->identity_changed = true;
	lane->live_comms++;
	member->index = lane->comm_count++;
	member->lane = lane;
	return true;
}

static void on_open(const struct open_message *open)
{
	struct member *member = member_in(message_slot(&open->head)),
		      *unknown = member_in(UNKNOWN_SLOT);
	struct lane *lane = NULL;

	latest_ns = clock_time_ns(open->tick);
	if (member && !member->live) {
		*member = (struct member){
			.comm = member->comm,
			.gpu = open->gpu,
			.live = true,
			.seen_dropped_operations = member->seen_dropped_operations,
			.seen_dropped_events = member->seen_dropped_events,
			.seen_dropped_tasks = member->seen_dropped_tasks,
		};
		live_comms++;
	}
	if (member && unknown)
		lane = lane_for(&member->gpu, open);
	if (!lane || (open->identified && !enrol(member, lane, open))) {
		warn_once("a communicator is not recorded: no memory");
		return;
	}
	/* Before v4 a rank that hangs before its first operation must still be seen to live. */
	if (!open->identified) {
		member->waiting_lane = lane;
		lane->live_comms++;
	} else if (member->waiting_lane) {
		member->waiting_lane->live_comms--;
		member->waiting_lane = NULL;
	}
	unknown->lane = lanes_first();
	unknown->index = NT_NO_COMM;
}

static void count_drops(struct member *member)
{
	uint64_t operations = ACQUIRE(member->comm->dropped_operations),
		 events = ACQUIRE(member->comm->dropped_events);
	struct lane *lane = member->lane;

	if (operations != member->seen_dropped_operations)
		warn_once("the writer fell behind: operations were dropped "
			  "(NCCL_REC_OVERFLOW=block prevents that)");
	lane->counts.dropped_operations += operations - member->seen_dropped_operations;
	lane->counts.dropped_events += events - member->seen_dropped_events;
	member->seen_dropped_operations = operations;
	member->seen_dropped_events = events;
	if (member->index != NT_NO_COMM &&
	    PEEK(member->comm->notes) & ~lane->comms[member->index].notes) {
		lane->comms[member->index].notes |= PEEK(member->comm->notes);
		lane->identity_changed = true;
	}
}

void join_count_drops(struct lane *lane)
{
	for (unsigned slot = 0; slot < slots_used; slot++)
		if (members[slot] && members[slot]->lane == lane)
			count_drops(members[slot]);
}

void join_release(struct member *member)
{
	struct lane *lane = member->lane ? member->lane : member->waiting_lane;

	if (member->lane) {
		count_drops(member);
		lane->comms[member->index].closed_ns = member->closed_ns;
		lane->identity_changed = true;
	}
	if (lane)
		lane->live_comms--;
	live_comms--;
	member->lane = member->waiting_lane = NULL;
	member->live = member->closing = false;
	comm_recycle(member->comm);
}

static void on_close(const struct time_message *close)
{
	struct member *member = members[message_slot(&close->head)];

	if (!member || !member->live)
		return;
	member->closed_ns = latest_ns = clock_time_ns(close->tick);
	member->closing = true;
	if (!member->lane)
		join_release(member);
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
	struct member *member = join_member(message_slot(&message->head));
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
	struct member *member = join_member(message_slot(message));
	const void *body = message;

	switch (message_kind(message)) {
	case MESSAGE_OPEN:
		on_open(body);
		return;
	case MESSAGE_CLOSE:
		on_close(body);
		return;
	case MESSAGE_EVENT:
		on_event(body);
		return;
	case MESSAGE_RETURN:
		returns[message->number % RECENT_GROUPS].group = message->number;
		returns[message->number % RECENT_GROUPS].ns =
			((const struct time_message *)body)->tick
				? clock_time_ns(((const struct time_message *)body)->tick)
				: 0;
		if (member)
			group_returned(member);
		return;
	case MESSAGE_TRANSFER:
		/* Before v4, a proxy may work for another rank before its own has said anything. */
		member = member ? member : join_member(UNKNOWN_SLOT);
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
