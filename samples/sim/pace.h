/*
 * Moves a rank's clock. Simulated seconds pass in microseconds, so it stops at each flush interval
 * until the plugin has written: the trace then has the frames and heartbeats of a real run.
 */
#ifndef SIM_PACE_H
#define SIM_PACE_H

#include "samples/sim/job.h"

/* Starts the clock a whole number of flush intervals before `last_flush`; returns that time. */
int64_t pace_begin(const struct job *job, int rank, int64_t last_flush);
void pace_advance(int64_t time);
/* Lets the plugin flush at `last_flush`, and then sends this process SIGKILL. */
_Noreturn void pace_die(void);

#endif
