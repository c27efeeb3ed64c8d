/* What really happened, as JSON. docs/samples.md lists the fields. */
#ifndef SIM_TRUTH_H
#define SIM_TRUTH_H

#include "samples/sim/launch.h"
#include "samples/sim/tally.h"

#include <stdio.h>

struct truth {
	struct job job;
	struct faults faults;
	struct solution solution;
	struct tally tally;
	struct process *processes;
	int64_t lost_ns; /* to stragglers and slow links; -1 if the job did not finish */
};

void truth_write(const struct truth *truth, FILE *file);

#endif
