/* The launcher: one process for each rank, a few at a time. */
#ifndef SIM_LAUNCH_H
#define SIM_LAUNCH_H

#include "samples/sim/rank.h"
#include "samples/sim/solver.h"

struct process {
	struct ending ending;
	int pid;
};

struct ending ending_of(const struct job *job, const struct faults *faults,
			const struct solution *solution, int rank);
/* Fills in the pids. Ends the program if a rank fails. */
void launch_ranks(const struct job *job, struct spool *spool, struct process *processes);

#endif
