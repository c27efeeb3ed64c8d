/* A rank's process: makes the callbacks for its spooled kernels, as NCCL would. */
#ifndef SIM_RANK_H
#define SIM_RANK_H

#include "samples/sim/spool.h"

struct ending {
	enum { DESTROYS, EXITS, IS_KILLED } how;
	int64_t last_flush; /* NEVER unless it is killed; nothing later reaches its trace */
};

/* Returns unless the rank is killed. */
void rank_run(const struct job *job, struct spool *spool, int rank, struct ending ending);

#endif
