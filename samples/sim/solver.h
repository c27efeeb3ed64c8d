/*
 * Works out when everything happens. A kernel starts when its host has launched it and its stream
 * is free, and ends when the other members have started too and the data has moved.
 */
#ifndef SIM_SOLVER_H
#define SIM_SOLVER_H

#include "samples/sim/timing.h"

struct solution {
	int64_t first_step; /* when it began */
	int64_t step_time;  /* the median, on rank 0 */
	int64_t last_event;
	int64_t kill; /* NEVER unless the job hung or met its time limit */
};

/* Gets each operation once it is timed; for each rank, in the order of its calls. */
typedef void meeting_sink(const struct meeting *meeting, int64_t kill, void *data);

struct solution solve(const struct job *job, struct faults *faults, meeting_sink *sink, void *data);

#endif
