#ifndef SIM_PLANT_H
#define SIM_PLANT_H

#include "samples/sim/faults.h"

/* Changes a rank's program for a step as the faults require. Links are timing.c's business. */
void plant(const struct job *job, struct faults *faults, int rank, int step,
	   struct program *program);

#endif
