#include "recorder/plugin/kernels.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/queue.h"
#include "recorder/plugin/shared.h"

/* One proxy thread serves a communicator, so a slot has one writer. It stores times before the
 * mask that vouches for them, and kernel_peek() loads in the opposite order. */

/* The host's time at a start serves only to fit the GPU's clock, which keeps one point in many. */
#define NOTICE_STARTS_EVERY MILLISECOND

APART WHOLE void report(struct comm *comm, struct kernel_slot *slot)
{
	struct kernel_message *message = queue_reserve(sizeof(*message), WORK_UNDER_WAY);

	if (!message) {
		ADD(comm->dropped_events, 1);
		return;
	}
	message->progress = slot->progress;
	queue_send(&message->head, sizeof(*message), MESSAGE_KERNEL, comm->slot, slot->task);
	slot->reported = true;
}

static inline struct kernel_slot *slot_of(struct comm *comm, uint32_t task)
{
	return &comm->kernels[task % KERNEL_SLOTS];
}

INLINE void take_over(struct comm *comm, struct kernel_slot *slot, uint32_t task)
{
	if (slot->task && !slot->reported)
		report(comm, slot);
	RELEASE(slot->task, 0);
	RELEASE(slot->progress.started, 0);
	RELEASE(slot->progress.ended, 0);
	RELEASE(slot->progress.start_gpu_ns, UINT64_MAX);
	RELEASE(slot->progress.end_gpu_ns, 0);
	RELEASE(slot->progress.start_tick, 0);
	RELEASE(slot->progress.end_tick, 0);
	slot->begun = 0;
	slot->reported = false;
	RELEASE(slot->task, task);
}

APART WHOLE void finish_if_last(struct comm *comm, struct kernel_slot *slot, handle_t handle)
{
	if ((unsigned)__builtin_popcountll(slot->progress.ended) < task_expected(handle))
		return;
	if (handle_kind(handle) == HANDLE_KERNEL)
		RELEASE(slot->progress.end_tick, clock_tick());
	report(comm, slot);
}

/* `handle` is the channel's, or for a drifted channel its task's. */
INLINE void mark_ended(struct comm *comm, struct kernel_slot *slot, uint64_t ended, handle_t handle)
{
	RELEASE(slot->progress.ended, ended);
	if (UNLIKELY(!(slot->progress.started & ~ended)))
		finish_if_last(comm, slot, handle);
}

INLINE void *mark_started(struct kernel_slot *slot, handle_t task, unsigned channel,
			  uint64_t gpu_ns)
{
	uint64_t earliest = slot->progress.start_gpu_ns;

	RELEASE(slot->progress.start_gpu_ns, gpu_ns < earliest ? gpu_ns : earliest);
	RELEASE(slot->progress.started, slot->progress.started | UINT64_C(1)
									 << channel % ALL_CHANNELS);
	return (void *)kernel_handle(task, channel % ALL_CHANNELS);
}

APART WHOLE void start_first(void **handle, handle_t task, unsigned channel, uint64_t gpu_ns)
{
	struct comm *comm = comm_in_slot(handle_slot(task));
	uint64_t bit = UINT64_C(1) << channel % ALL_CHANNELS;
	struct kernel_slot *slot = slot_of(comm, handle_number(task));

	*handle = NULL;
	if (UNLIKELY(!is_kept_task(task)))
		return;
	if (slot->task != handle_number(task))
		take_over(comm, slot, handle_number(task));
	if (UNLIKELY(channel < task_drifted(task))) {
		if (!(slot->progress.ended & bit))
			mark_ended(comm, slot, slot->progress.ended | bit, task);
		return;
	}
	slot->begun = ~task;
	slot->drifted = task_drifted(task);
	if (!slot->progress.started && gpu_ns - comm->noticed_start_gpu_ns > NOTICE_STARTS_EVERY) {
		comm->noticed_start_gpu_ns = gpu_ns;
		RELEASE(slot->progress.start_tick, clock_tick());
	}
	*handle = mark_started(slot, task, channel, gpu_ns);
}

void kernel_start(void **handle, handle_t task, unsigned channel, uint64_t gpu_ns)
{
	struct comm *comm = comm_in_slot(handle_slot(task));
	struct kernel_slot *slot;

	if (UNLIKELY(!comm)) {
		*handle = NULL;
		return;
	}
	slot = slot_of(comm, handle_number(task));
	if (LIKELY(slot->begun == ~task && channel >= slot->drifted))
		*handle = mark_started(slot, task, channel, gpu_ns);
	else
		start_first(handle, task, channel, gpu_ns);
}

INLINE void end_channel(struct comm *comm, struct kernel_slot *slot, handle_t kernel,
			uint64_t gpu_ns)
{
	uint64_t bit = UINT64_C(1) << kernel_channel(kernel), latest = slot->progress.end_gpu_ns;

	/* A second end has a later kernel's time. */
	if (UNLIKELY(slot->progress.ended & bit))
		return;
	RELEASE(slot->progress.end_gpu_ns, gpu_ns > latest ? gpu_ns : latest);
	mark_ended(comm, slot, slot->progress.ended | bit, kernel);
}

APART void end_evicted(handle_t kernel, uint64_t gpu_ns, struct comm *comm)
{
	struct kernel_slot *slot = slot_of(comm, handle_number(kernel));

	take_over(comm, slot, handle_number(kernel));
	end_channel(comm, slot, kernel, gpu_ns);
}

void kernel_end(handle_t kernel, uint64_t gpu_ns)
{
	struct comm *comm = comm_in_slot(handle_slot(kernel));
	struct kernel_slot *slot;

	if (UNLIKELY(!comm))
		return;
	slot = slot_of(comm, handle_number(kernel));
	if (LIKELY(slot->task == handle_number(kernel)))
		end_channel(comm, slot, kernel, gpu_ns);
	else
		end_evicted(kernel, gpu_ns, comm);
}

bool kernel_peek(const struct comm *comm, uint32_t task, struct kernel_progress *progress)
{
	const struct kernel_slot *slot = &comm->kernels[task % KERNEL_SLOTS];

	if (ACQUIRE(slot->task) != task)
		return false;
	progress->end_tick = ACQUIRE(slot->progress.end_tick);
	progress->ended = ACQUIRE(slot->progress.ended);
	progress->started = ACQUIRE(slot->progress.started);
	progress->start_tick = ACQUIRE(slot->progress.start_tick);
	progress->start_gpu_ns = ACQUIRE(slot->progress.start_gpu_ns);
	progress->end_gpu_ns = ACQUIRE(slot->progress.end_gpu_ns);
	return ACQUIRE(slot->task) == task;
}
