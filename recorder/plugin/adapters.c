/* The exported interfaces. Each is the same code with the version as a constant. */
#include "recorder/plugin/calls.h"
#include "recorder/plugin/clock.h"
#include "recorder/plugin/kernels.h"
#include "recorder/plugin/level.h"
#include "recorder/plugin/lifecycle.h"
#include "recorder/plugin/proxy.h"
#include "recorder/plugin/queue.h"
#include "recorder/plugin/shared.h"

#define ENTRY static WHOLE __attribute__((aligned(64)))

enum {
	STATES_OF_USE = 1 << STATE_OLD_SEND_REFUSED | 1 << STATE_OLD_SEND_TRANSMITTED |
			1 << STATE_OLD_RECV_RECEIVED | 1 << STATE_SEND_WAIT |
			1 << STATE_RECV_FLUSH_WAIT | 1 << STATE_IN_PROGRESS |
			1 << STATE_SEND_PEER_WAIT | 1 << STATE_GROUP_END_ENTERED
};

static uint32_t other_events;

APART void keep_event(enum nt_call call, unsigned code, handle_t handle, handle_t parent,
		      uint64_t value)
{
	struct event_message *message = queue_reserve(sizeof(*message), DETAIL);

	if (!message) {
		ADD(comm_in_slot(handle_slot(handle))->dropped_events, 1);
		return;
	}
	message->event = (struct nt_event){ clock_tick(), handle, parent, value, code, call };
	queue_send(&message->head, sizeof(*message), MESSAGE_EVENT, handle_slot(handle), 0);
}

INLINE handle_t start_coll(int version, struct comm *comm, const struct descriptor *event)
{
	handle_t parent = (handle_t)event->parent;

	if (version >= 5)
		return coll_start(comm, parent, (handle_t)event->coll.group, &event->coll.call,
				  &event->coll.plan);
	if (version == 4)
		return coll_start(comm, 0, parent, &event->coll.call, &event->coll.plan);
	recorder_identify(comm, &event->coll_v2.identity, event->rank);
	return coll_start(comm, 0, parent, &event->coll_v2.call,
			  version == 2 ? &event->coll_v2.plan : &event->coll_v3.plan);
}

INLINE handle_t start_p2p(int version, struct comm *comm, const struct descriptor *event)
{
	handle_t parent = (handle_t)event->parent;

	if (version >= 5)
		return p2p_start(comm, parent, (handle_t)event->p2p.group, &event->p2p.call,
				 event->p2p.call.channels);
	if (version == 4)
		return p2p_start(comm, 0, parent, &event->p2p.call, event->p2p.call.channels);
	recorder_identify(comm, &event->p2p_v2.identity, event->rank);
	return p2p_start(comm, 0, parent, &event->p2p_v2.call, 0);
}

INLINE uint64_t type_of(int version, const struct descriptor *event)
{
	return version >= 5 ? event->type : event->short_type;
}

INLINE handle_t start_launch_side(int version, struct comm *comm, const struct descriptor *event)
{
	handle_t parent = (handle_t)event->parent;

	switch (type_of(version, event)) {
	case EVENT_GROUP_API:
		return group_start(comm, event->group_captured);
	case EVENT_COLL_API:
		return call_start(comm, parent, event->coll_api.func, event->coll_api.count,
				  event->coll_api.type, event->coll_api.root,
				  event->coll_api.captured);
	case EVENT_P2P_API:
		return call_start(comm, parent, event->p2p_api.func, event->p2p_api.count,
				  event->p2p_api.type, -1, event->p2p_api.captured);
	case EVENT_KERNEL_LAUNCH:
		launch_start(comm, parent);
		return 0;
	case EVENT_GROUP:
		return plan_start(comm);
	case EVENT_COLL:
		return start_coll(version, comm, event);
	case EVENT_P2P:
		return start_p2p(version, comm, event);
	case EVENT_CE_COLL:
		copy_engine_start(comm, parent, &event->copy_engine);
		return 0;
	default:
		return 0;
	}
}

INLINE void start_rare(int version, void *context, void **handle, const struct descriptor *event)
{
	struct comm *comm = comm_of_context(context);

	*handle = comm ? (void *)start_launch_side(version, comm, event) : NULL;
}

APART WHOLE void start_proxy_op(void *context, void **handle, const struct descriptor *event)
{
	*handle = (void *)proxy_op_start(context, (handle_t)event->parent, event->rank,
					 &event->proxy_op);
}

APART void start_kernel(void **handle, const struct descriptor *event)
{
	*handle = (void *)kernel_start((handle_t)event->parent, event->kernel.channel,
				       event->kernel.gpu_ns);
}

typedef void starter(void *context, void **handle, const struct descriptor *event);

INLINE void start_event(int version, starter *rare, void *context, void **handle,
			const struct descriptor *event)
{
	uint64_t type = type_of(version, event);

	if (type == EVENT_PROXY_STEP)
		step_start(handle, (handle_t)event->parent, event->step);
	else if (type == EVENT_KERNEL_CH && version >= 4)
		start_kernel(handle, event);
	else if (type == EVENT_PROXY_OP)
		start_proxy_op(context, handle, event);
	else
		rare(context, handle, event);
}

static uint64_t start_value(int version, const struct descriptor *event)
{
	switch (type_of(version, event)) {
	case EVENT_KERNEL_CH:
		return version >= 4 ? event->kernel.gpu_ns : 0;
	case EVENT_PROXY_STEP:
		return event->step;
	case EVENT_PROXY_OP:
		return event->proxy_op.peer;
	default:
		return 0;
	}
}

/* At level `full` every event needs a handle, or its states and its stop would not come. */
APART void keep_start(void *context, void **handle, const struct descriptor *event, int version,
		      starter *rare)
{
	struct comm *comm = comm_of_context(context);

	start_event(version, rare, context, handle, event);
	if (!*handle)
		*handle = (void *)handle_make(HANDLE_OTHER, comm ? comm->slot : UNKNOWN_SLOT,
					      ADD(other_events, 1), 0);
	keep_event(NT_EVENT_START, __builtin_ctzll(type_of(version, event) | UINT64_C(1) << 63),
		   (handle_t)*handle, (handle_t)event->parent, start_value(version, event));
}

/* Elsewhere the argument is stale, or not set at all. */
static uint64_t state_value(int state, const uint64_t *argument)
{
	bool meaningful = state == STATE_SEND_WAIT || state == STATE_RECV_FLUSH_WAIT ||
			  state == STATE_KERNEL_STOP || state == STATE_OLD_SEND_TRANSMITTED ||
			  state == STATE_OLD_RECV_RECEIVED;

	if (argument && state == STATE_PROXY_APPEND_END)
		return *(const int *)argument;
	return argument && meaningful ? *argument : 0;
}

INLINE void change_state(int version, handle_t handle, int state, const uint64_t *argument)
{
	enum handle_kind kind = handle_kind(handle);

	if (state == STATE_KERNEL_STOP) {
		if (LIKELY(kind == HANDLE_KERNEL && argument))
			kernel_end(handle, *argument);
	} else if (!(STATES_OF_USE >> (unsigned)state % 32 & 1)) {
		return;
	} else if (kind == HANDLE_SEND_STEP) {
		send_step_state(handle, state, version >= 4 ? argument : NULL);
	} else if (kind == HANDLE_RECV_STEP) {
		recv_step_state(handle, state, version >= 4 ? argument : NULL);
	} else if (is_proxy_op(handle)) {
		proxy_op_state(handle, state, argument);
	} else if (kind == HANDLE_GROUP && state == STATE_GROUP_END_ENTERED) {
		level_group_ends(handle_number(handle));
	}
}

APART void keep_state(handle_t handle, int state, const uint64_t *argument, int version)
{
	if (handle)
		keep_event(NT_EVENT_STATE, state, handle, 0, state_value(state, argument));
	change_state(version, handle, state, argument);
}

INLINE void stop_event(handle_t handle)
{
	enum handle_kind kind = handle_kind(handle);

	if (kind == HANDLE_RECV_STEP)
		recv_step_stop(handle);
	else if (kind == HANDLE_SEND_STEP)
		send_step_stop(handle);
	else if (is_proxy_op(handle))
		proxy_op_stop(handle);
	else if (kind == HANDLE_GROUP)
		group_stop(handle);
}

APART void keep_stop(handle_t handle)
{
	if (handle)
		keep_event(NT_EVENT_STOP, 0, handle, 0, 0);
	stop_event(handle);
}

ENTRY int stop(void *handle)
{
	if (UNLIKELY(recorder_keeps_events()))
		keep_stop((handle_t)handle);
	else if (UNLIKELY((handle_t)handle & HANDLE_FIRST_STOPPED))
		stop_event((handle_t)handle);
	return 0;
}

/* Kernel channels are most of the callbacks, so they come first. */
INLINE bool starts_quickly(int version, void **handle, const struct descriptor *event)
{
	return LIKELY(version >= 4 && type_of(version, event) == EVENT_KERNEL_CH) &&
	       kernel_start_quickly(handle, (handle_t)event->parent, event->kernel.channel,
				    event->kernel.gpu_ns);
}

INLINE bool changes_quickly(handle_t handle, int state, const uint64_t *argument)
{
	return LIKELY(state == STATE_KERNEL_STOP && argument) &&
	       kernel_end_quickly(handle, *argument);
}

static int finalize(void *context)
{
	recorder_finalize(context);
	return 0;
}

/* A failed init makes NCCL misbehave in every version, so none ever fails. */
#define INIT_V2(version)                                                                           \
	static int init_v##version(void **context, int *mask)                                      \
	{                                                                                          \
		*context = recorder_init(&(struct init_arguments){ version, mask });               \
		return 0;                                                                          \
	}
#define INIT_V5(version)                                                                           \
	static int init_v##version(void **context, uint64_t id, int *mask, const char *name,       \
				   int nodes, int ranks, int rank, nccl_logger *logger)            \
	{                                                                                          \
		*context = recorder_init(&(struct init_arguments){ version, mask, id, name, nodes, \
								   ranks, rank, logger });         \
		return 0;                                                                          \
	}

INIT_V2(2)
INIT_V2(3)
INIT_V5(5)
INIT_V5(6)

static int init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes, int ranks,
		   int rank, nccl_logger *logger)
{
	*context = recorder_init(
		&(struct init_arguments){ 4, mask, id, name, nodes, ranks, rank, logger });
	return 0;
}

#define EXPORT(version, init_kind)                                                                 \
	APART WHOLE void rare_v##version(void *context, void **handle,                             \
					 const struct descriptor *event)                           \
	{                                                                                          \
		start_rare(version, context, handle, event);                                       \
	}                                                                                          \
	ENTRY int start_v##version(void *context, void **handle, const struct descriptor *event)   \
	{                                                                                          \
		if (starts_quickly(version, handle, event))                                        \
			return 0;                                                                  \
		if (UNLIKELY(recorder_keeps_events()))                                             \
			keep_start(context, handle, event, version, rare_v##version);              \
		else                                                                               \
			start_event(version, rare_v##version, context, handle, event);             \
		return 0;                                                                          \
	}                                                                                          \
	ENTRY int state_v##version(void *handle, int state, const uint64_t *argument)              \
	{                                                                                          \
		if (changes_quickly((handle_t)handle, state, argument))                            \
			return 0;                                                                  \
		if (UNLIKELY(recorder_keeps_events()))                                             \
			keep_state((handle_t)handle, state, argument, version);                    \
		else                                                                               \
			change_state(version, (handle_t)handle, state, argument);                  \
		return 0;                                                                          \
	}                                                                                          \
	__attribute__((visibility("default"))) struct profiler ncclProfiler_v##version = {         \
		"ncclrec",	  { .init_kind = init_v##version },                                \
		start_v##version, stop,                                                            \
		state_v##version, finalize,                                                        \
	}

EXPORT(2, v2);
EXPORT(3, v2);
EXPORT(4, v4);
EXPORT(5, v5);
EXPORT(6, v5);
