/* Waits, in real time, for the plugin's own threads. It sees them only from outside. */
#ifndef SAMPLES_WRITER_WATCH_H
#define SAMPLES_WRITER_WATCH_H

#include <stdbool.h>
#include <stdint.h>

/* NCCL_REC_FLUSH, or its default. */
int64_t flush_interval(void);
/* Until they have read the clock again and are all asleep: they have caught up. */
bool await_idle_writer(int64_t patience_ns);
/* Until a trace file that this process has open changes size. */
bool await_trace_growth(int64_t patience_ns);

#endif
