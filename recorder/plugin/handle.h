/* Handles are integers, never pointers: NCCL hands back stale ones, and under PXN other
 * processes'. Each carries what its children need, so most callbacks look nothing up.
 *
 *   bits 0-3 kind, 4-15 communicator slot, 16-47 number, 48-63 by kind
 */
#ifndef REC_HANDLE_H
#define REC_HANDLE_H

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t handle_t;

enum handle_kind {
	HANDLE_NONE,
	HANDLE_OTHER,
	HANDLE_PLAN,
	HANDLE_CALL,
	HANDLE_TASK,
	HANDLE_KERNEL,
	HANDLE_FIRST_STOPPED, /* the stops of those above tell nothing */
	HANDLE_GROUP = HANDLE_FIRST_STOPPED,
	HANDLE_PROXY_OP,
	HANDLE_SEND_STEP,
	HANDLE_RECV_STEP,
};

static inline handle_t handle_make(enum handle_kind kind, unsigned slot, uint32_t number,
				   unsigned extra)
{
	return kind | slot << 4 | (uint64_t)number << 16 | (uint64_t)extra << 48;
}

static inline enum handle_kind handle_kind(handle_t handle)
{
	return handle & 15;
}

static inline unsigned handle_slot(handle_t handle)
{
	return handle >> 4 & 0xfff;
}

static inline uint32_t handle_number(handle_t handle)
{
	return handle >> 16;
}

static inline unsigned handle_extra(handle_t handle)
{
	return handle >> 48;
}

/* Another kind of handle with the same slot and number. */
static inline handle_t handle_child(handle_t parent, enum handle_kind kind, unsigned extra)
{
	return (parent & handle_make(0, 0xfff, UINT32_MAX, 0)) | handle_make(kind, 0, 0, extra);
}

/* A task's extra bits: the kernel events to expect, and how many low channels have drifted. */
enum { TASK_LOST = 1 << 15, ALL_CHANNELS = 64 };

static inline unsigned task_extra(unsigned expected, unsigned drifted)
{
	return expected | drifted << 7;
}

static inline unsigned task_expected(handle_t task)
{
	return handle_extra(task) & 127;
}

static inline unsigned task_drifted(handle_t task)
{
	return handle_extra(task) >> 7 & 127;
}

static inline bool is_kept_task(handle_t handle)
{
	return (handle & handle_make(15, 0, 0, TASK_LOST)) == HANDLE_TASK;
}

/* A kernel channel's handle is its task's, with the channel in place of the drifted ones. */
static inline handle_t kernel_handle(handle_t task, unsigned channel)
{
	return (task & ~handle_make(15, 0, 0, task_extra(0, 127))) |
	       handle_make(HANDLE_KERNEL, 0, 0, task_extra(0, channel));
}

static inline unsigned kernel_channel(handle_t kernel)
{
	return task_drifted(kernel) % ALL_CHANNELS;
}

#endif
