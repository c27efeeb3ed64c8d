/* Folds a task's kernel channels on the proxy thread, so that the writer gets one message for all
 * of them. The table is only a cache: what it evicts is sent, and the writer merges the pieces. */
#ifndef REC_KERNELS_H
#define REC_KERNELS_H

#include "recorder/plugin/comms.h"

void kernels_start(void);

handle_t kernel_start(handle_t task, unsigned channel, uint64_t gpu_ns);
void kernel_end(handle_t kernel, uint64_t gpu_ns);

/* The same for a task's middle channels, in a few instructions. For any other they do nothing and
 * return false, as they always do at level `full`. */
bool kernel_start_quickly(void **handle, handle_t task, unsigned channel, uint64_t gpu_ns);
bool kernel_end_quickly(handle_t kernel, uint64_t gpu_ns);

/* For the writer: false if the table has nothing of that task. */
bool kernel_peek(const struct comm *comm, uint32_t task, struct kernel_progress *progress);

#endif
