/* How NCCL would carry out a call: its algorithm and channels, and who sends how much to whom. */
#ifndef SIM_ROUTES_H
#define SIM_ROUTES_H

#include "samples/sim/kernel.h"
#include "samples/sim/workload.h"

/* Fills in all of the kernel but its sequence number and its times. */
void route(const struct job *job, int rank, const struct action *call, struct kernel *kernel);
/* The size as nccl-tests gives it. */
uint64_t collective_bytes(const struct kernel *kernel, int members);
/* What each member sends on, protocol included. */
uint64_t collective_wire_bytes(const struct kernel *kernel, int members);

#endif
