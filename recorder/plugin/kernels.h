/* Folds a task's kernel channels on the proxy thread, so that the writer gets one message for all
 * of them. The table is only a cache: what it evicts is sent, and the writer merges the pieces. */
#ifndef REC_KERNELS_H
#define REC_KERNELS_H

#include "recorder/plugin/comms.h"

void kernel_start(void **handle, handle_t task, unsigned channel, uint64_t gpu_ns);
void kernel_end(handle_t kernel, uint64_t gpu_ns);

/* For the writer: false if the table has nothing of that task. */
bool kernel_peek(const struct comm *comm, uint32_t task, struct kernel_progress *progress);

#endif
