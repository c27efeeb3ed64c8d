#include "recorder/plugin/calls.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/level.h"
#include "recorder/plugin/lifecycle.h"
#include "recorder/plugin/queue.h"
#include "recorder/plugin/shared.h"

#include <pthread.h>

/* A call's extra bits are these and the low bits of its group's number. */
enum { CALL_LOST = 1 << 15, CALL_CAPTURED = 1 << 14, CALL_WANTS_KERNEL = 1 << 13 };
enum { CALL_GROUP_MASK = CALL_WANTS_KERNEL - 1 };

enum { CACHE_BITS = 6, P2P_PART_ALIGNMENT = 4096 };

/* NCCL's strings are literals, so an address names a value. An entry holds both. */
struct name_cache {
	uint64_t entries[1 << CACHE_BITS];
};

static struct name_cache funcs, types, algos, protos;
static uint32_t groups;

APART unsigned learn_name(uint64_t *slot, const struct nt_vocabulary *vocabulary, const char *name)
{
	unsigned value = nt_value(vocabulary, name);

	POKE(*slot, (uint64_t)(uintptr_t)name << 8 | value);
	return value;
}

static inline unsigned value_of(struct name_cache *cache, const struct nt_vocabulary *vocabulary,
				const char *name)
{
	uint64_t address = (uintptr_t)name;
	uint64_t *slot = &cache->entries[address * 0x9e3779b97f4a7c15u >> (64 - CACHE_BITS)];
	uint64_t entry = PEEK(*slot);

	return LIKELY(entry >> 8 == address) ? entry & 0xff : learn_name(slot, vocabulary, name);
}

static inline uint32_t next_number(uint32_t *counter)
{
	uint32_t number = PEEK(*counter) + 1;

	number += number == 0;
	POKE(*counter, number);
	return number;
}

static inline uint64_t take_seq(uint64_t *counter)
{
	uint64_t seq = PEEK(*counter);

	POKE(*counter, seq + 1);
	return seq;
}

static inline uint32_t number_if(handle_t handle, enum handle_kind kind)
{
	return handle_kind(handle) == kind ? handle_number(handle) : 0;
}

NOT_INLINED handle_t group_start(struct comm *comm, bool captured)
{
	uint32_t number = ADD(groups, 1);

	if (UNLIKELY(!number))
		number = ADD(groups, 1);
	if (UNLIKELY(captured))
		level_saw_capture();
	POKE(comm->group.number, number);
	POKE(comm->group.unlaunched, 0);
	POKE(comm->group.thread, (uintptr_t)pthread_self());
	POKE(comm->group.launched, false);
	POKE(comm->group.mixed, false);
	return handle_make(HANDLE_GROUP, comm->slot, number, 0);
}

APART void send_launch(struct comm *comm, uint32_t group)
{
	struct message *message = queue_reserve(sizeof(*message), WORK_UNDER_WAY);

	if (message)
		queue_send(message, sizeof(*message), MESSAGE_LAUNCH, comm->slot, group);
}

APART void send_return(struct comm *comm, uint32_t group, bool launched)
{
	struct time_message *message;

	if (launched)
		send_launch(comm, group);
	message = queue_reserve(sizeof(*message), WORK_UNDER_WAY);
	if (!message)
		return;
	message->tick = launched ? 0 : clock_tick();
	queue_send(&message->head, sizeof(*message), MESSAGE_RETURN, comm->slot, group);
}

/* A group's launch and return tell the writer only about calls that have no task. */
NOT_INLINED void group_stop(handle_t group)
{
	struct comm *comm = comm_in_slot(handle_slot(group));

	if (PEEK(comm->group.number) != handle_number(group))
		return;
	POKE(comm->group.number, 0);
	if (UNLIKELY(PEEK(comm->group.unlaunched) || PEEK(comm->group.mixed)))
		send_return(comm, handle_number(group), PEEK(comm->group.launched));
}

NOT_INLINED void launch_start(struct comm *comm, handle_t parent)
{
	uint32_t group = number_if(parent, HANDLE_GROUP);

	/* On another thread it could come just as the group returns. */
	if (LIKELY(group && PEEK(comm->group.number) == group &&
		   PEEK(comm->group.thread) == (uintptr_t)pthread_self()))
		POKE(comm->group.launched, true);
	else
		send_launch(comm, group);
}

static inline void join_group(struct comm *comm, handle_t group)
{
	struct comm *first = comm_in_slot(handle_slot(group));

	if (LIKELY(first == comm))
		BUMP(comm->group.unlaunched, 1);
	else if (handle_kind(group) == HANDLE_GROUP)
		POKE(first->group.mixed, true);
}

/* False if the call's group has returned, so that the writer may no longer hold the call. */
static inline bool launch_in_group(struct comm *comm, handle_t call)
{
	uint32_t group = PEEK(comm->group.number);

	if (!group || (group ^ handle_extra(call)) & CALL_GROUP_MASK)
		return false;
	BUMP(comm->group.unlaunched, -1);
	return true;
}

handle_t plan_start(struct comm *comm)
{
	return handle_make(HANDLE_PLAN, comm->slot, next_number(&comm->plans), 0);
}

APART void watch_broadcast(struct comm *comm, uint32_t group, int root)
{
	if (group && PEEK(comm->broadcast_group) == group && PEEK(comm->broadcast_root) != root &&
	    level_fears_broadcasts()) {
		comm_note(comm, NT_NOTE_GROUPED_BROADCAST);
		level_saw_grouped_broadcasts(group);
	}
	POKE(comm->broadcast_group, group);
	POKE(comm->broadcast_root, root);
}

NOT_INLINED WHOLE handle_t call_start(struct comm *comm, handle_t parent, const char *func_name,
				      size_t count, const char *type, int root, bool captured)
{
	uint32_t group = number_if(parent, HANDLE_GROUP), number = next_number(&comm->calls);
	unsigned func = value_of(&funcs, &nt_funcs, func_name);
	unsigned extra = (group & CALL_GROUP_MASK) | (level_has_kernels() ? CALL_WANTS_KERNEL : 0);
	struct call_message *message;
	uint64_t seq;

	if (UNLIKELY(func == NT_BROADCAST))
		watch_broadcast(comm, group, root);
	/* A capture runs nothing: each replay comes as a task of its own. */
	if (UNLIKELY(captured)) {
		level_saw_capture();
		if (!level_has_kernels())
			comm_note(comm, NT_NOTE_HIDDEN_REPLAYS);
		return handle_make(HANDLE_CALL, comm->slot, number, extra | CALL_CAPTURED);
	}
	join_group(comm, parent);
	seq = take_seq(&comm->call_seq[func]);
	message = queue_reserve(sizeof(*message), NEW_WORK);
	if (UNLIKELY(!message)) {
		ADD(comm->dropped_operations, 1);
		return handle_make(HANDLE_CALL, comm->slot, number, extra | CALL_LOST);
	}
	message->tick = clock_tick();
	message->count = count;
	message->seq = seq;
	message->group = group;
	message->root = root;
	message->func = func;
	message->type = value_of(&types, &nt_types, type);
	queue_send(&message->head, sizeof(*message), MESSAGE_CALL, comm->slot, number);
	return handle_make(HANDLE_CALL, comm->slot, number, extra);
}

static inline unsigned call_flags(handle_t call)
{
	if (handle_kind(call) == HANDLE_CALL)
		return handle_extra(call);
	return level_has_kernels() ? CALL_WANTS_KERNEL : 0;
}

/* NULL if the task is dropped, which is counted once however far its call got. */
static inline struct task_message *reserve_task(struct comm *comm, handle_t call, handle_t plan)
{
	unsigned flags = call_flags(call);
	uint32_t sent_call = flags & CALL_CAPTURED ? 0 : number_if(call, HANDLE_CALL);
	struct task_message *task;

	if (UNLIKELY(flags & CALL_LOST))
		return NULL;
	task = queue_reserve(sizeof(*task), sent_call ? WORK_UNDER_WAY : NEW_WORK);
	if (UNLIKELY(!task)) {
		ADD(comm->dropped_operations, 1);
		ADD(comm->dropped_tasks, sent_call != 0);
		return NULL;
	}
	if (UNLIKELY(!sent_call || !launch_in_group(comm, call)))
		task->tick = clock_tick();
	task->call = sent_call;
	task->plan = number_if(plan, HANDLE_PLAN);
	task->captured = flags & CALL_CAPTURED;
	task->wants_kernel =
		flags & CALL_WANTS_KERNEL &&
		!(PEEK(comm->notes) & NT_NOTE_GROUPED_BROADCAST && level_fears_broadcasts());
	task->drifted = PEEK(comm->drifted);
	return task;
}

static inline handle_t send_task(struct comm *comm, struct task_message *task, uint32_t number)
{
	unsigned extra = TASK_LOST;

	if (LIKELY(task)) {
		extra = task_extra(task->expected,
				   task->wants_kernel ? task->drifted : ALL_CHANNELS);
		queue_send(&task->head, sizeof(*task), MESSAGE_TASK, comm->slot, number);
	}
	return handle_make(HANDLE_TASK, comm->slot, number, extra);
}

static inline void describe_coll(struct task_message *task, unsigned func,
				 const struct coll_fields *coll)
{
	task->func = func;
	task->type = value_of(&types, &nt_types, coll->type);
	task->count = coll->count;
	task->peer = coll->root;
}

NOT_INLINED WHOLE handle_t coll_start(struct comm *comm, handle_t call, handle_t plan,
				      const struct coll_fields *coll,
				      const struct plan_fields *choice)
{
	unsigned func = value_of(&funcs, &nt_funcs, coll->func), flags = call_flags(call);
	/* Without kernel events NCCL gives every replay the same number. */
	bool unnumbered = (flags & (CALL_CAPTURED | CALL_WANTS_KERNEL)) == CALL_CAPTURED ||
			  coll->seq < PEEK(comm->next_seq[func]);
	uint64_t seq = unnumbered ? take_seq(&comm->replay_seq[func]) : coll->seq;
	struct task_message *task = reserve_task(comm, call, plan);

	if (LIKELY(!unnumbered))
		POKE(comm->next_seq[func], seq + 1);
	if (UNLIKELY(func == NT_BROADCAST))
		level_saw_launched_broadcast();
	if (LIKELY(task)) {
		describe_coll(task, func, coll);
		task->seq = seq;
		task->numbering = unnumbered ? NT_BY_REPLAY : NT_BY_NCCL;
		task->algo = value_of(&algos, &nt_algos, choice->algo);
		task->proto = value_of(&protos, &nt_protos, choice->proto);
		task->channels = choice->channels;
		task->expected = least(choice->channels, ALL_CHANNELS);
	}
	return send_task(comm, task, next_number(&comm->tasks));
}

NOT_INLINED void copy_engine_start(struct comm *comm, handle_t call, const struct coll_fields *coll)
{
	struct task_message *task = reserve_task(comm, call, 0);

	if (task) {
		describe_coll(task, value_of(&funcs, &nt_funcs, coll->func), coll);
		task->seq = coll->seq;
		task->numbering = NT_BY_REPLAY; /* unless its call's number is there to use */
		task->algo = value_of(&algos, &nt_algos, "COPY_ENGINE");
		task->wants_kernel = false;
		task->copy_engine = true;
	}
	send_task(comm, task, next_number(&comm->tasks));
}

/* NCCL splits a message into aligned parts, and an empty part has no kernel event. */
static inline unsigned message_parts(uint64_t bytes, unsigned channels)
{
	uint64_t part;

	if (channels <= 1 || bytes == 0)
		return channels > 0;
	part = ((bytes + channels - 1) / channels + P2P_PART_ALIGNMENT - 1) / P2P_PART_ALIGNMENT *
	       P2P_PART_ALIGNMENT;
	return part ? (bytes + part - 1) / part : channels;
}

/* The GPU counts a send to self and the host does not, so on its channels every later kernel event
 * has an earlier operation's times. NCCL 2.27 reorders those channels in a way that is not told. */
APART void note_self_send(struct comm *comm, unsigned channels)
{
	unsigned drifted = recorder_interface() < 5 ? ALL_CHANNELS : channels;

	POKE(comm->drifted, most(PEEK(comm->drifted), drifted));
	if (level_has_kernels())
		comm_note(comm, NT_NOTE_SELF_SEND);
}

static inline void open_batch(struct batch *batch, uint32_t key, uint32_t first_task)
{
	POKE(batch->key, key);
	next_number(&batch->serial);
	POKE(batch->first_task, first_task);
	for (int is_send = 0; is_send < 2; is_send++) {
		POKE(batch->peers[is_send], 0);
		POKE(batch->bytes[is_send], 0);
	}
}

/* Among three ranks or fewer, a pipeline stage also talks to all the others, but not to itself. */
static inline bool batch_is_exchange(struct comm *comm)
{
	const struct peer *self = &comm->peers[comm->rank];
	uint32_t serial = PEEK(comm->batch.serial), others = comm->ranks - 1;

	if (PEEK(comm->batch.peers[0]) != others || PEEK(comm->batch.peers[1]) != others || !others)
		return false;
	return comm->ranks > 3 ||
	       (PEEK(self->batch[0]) == serial && PEEK(self->batch[1]) == serial);
}

APART void send_exchange(struct comm *comm, uint32_t last_task)
{
	uint64_t seq = take_seq(&comm->exchanges);
	struct exchange_message *message = queue_reserve(sizeof(*message), WORK_UNDER_WAY);

	POKE(comm->batch.key, 0);
	if (!message)
		return;
	message->seq = seq;
	message->first = PEEK(comm->batch.first_task);
	message->sent = PEEK(comm->batch.bytes[1]);
	message->received = PEEK(comm->batch.bytes[0]);
	queue_send(&message->head, sizeof(*message), MESSAGE_EXCHANGE, comm->slot, last_task);
}

/* Returns the message's number among those with its peer and direction. */
static inline uint64_t add_to_batch(struct comm *comm, int peer_rank, bool is_send, uint64_t bytes)
{
	struct peer *peer = &comm->peers[peer_rank];
	uint32_t serial = PEEK(comm->batch.serial);

	BUMP(comm->batch.peers[is_send],
	     PEEK(peer->batch[is_send]) != serial && peer_rank != comm->rank);
	BUMP(comm->batch.bytes[is_send], bytes);
	POKE(peer->batch[is_send], serial);
	return take_seq(&peer->seq[is_send]);
}

NOT_INLINED WHOLE handle_t p2p_start(struct comm *comm, handle_t call, handle_t plan,
				     const struct p2p_fields *p2p, unsigned channels)
{
	unsigned func = value_of(&funcs, &nt_funcs, p2p->func),
		 type = value_of(&types, &nt_types, p2p->type);
	uint32_t number = next_number(&comm->tasks);
	uint32_t key = handle_kind(call) == HANDLE_CALL ? handle_extra(call) & CALL_GROUP_MASK
							: number_if(plan, HANDLE_PLAN);
	bool known_peer = p2p->peer >= 0 && p2p->peer < comm->peer_count,
	     to_self = p2p->peer == comm->rank;
	uint64_t bytes = p2p->count * nt_type_size(type), seq = 0;
	struct task_message *task;
	handle_t handle;

	channels = least(channels, ALL_CHANNELS);
	if (to_self && func == NT_SEND)
		note_self_send(comm, channels);
	if (PEEK(comm->batch.key) != (key << 1 | 1))
		open_batch(&comm->batch, key << 1 | 1, number);
	if (LIKELY(known_peer))
		seq = add_to_batch(comm, p2p->peer, func == NT_SEND, bytes);

	task = reserve_task(comm, call, plan);
	if (LIKELY(task)) {
		/* The writer waits for the rest of a batch from its launch, not from its call. */
		if (!task->tick && PEEK(comm->batch.first_task) == number)
			task->tick = clock_tick();
		task->func = func;
		task->type = type;
		task->count = p2p->count;
		task->peer = known_peer ? p2p->peer : -1;
		task->seq = seq;
		task->numbering = NT_BY_PEER;
		task->batch = PEEK(comm->batch.serial);
		task->channels = channels;
		task->expected = message_parts(bytes, channels);
		task->wants_kernel &= !to_self;
	}
	handle = send_task(comm, task, number);
	if (comm->rank >= 0 && comm->rank < least(comm->ranks, comm->peer_count) &&
	    batch_is_exchange(comm))
		send_exchange(comm, number);
	return handle;
}
