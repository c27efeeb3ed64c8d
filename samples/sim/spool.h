/* Each rank's timed kernels, parked in a nameless file so that a long job needs little memory. */
#ifndef SIM_SPOOL_H
#define SIM_SPOOL_H

#include "samples/sim/kernel.h"

struct spool *spool_create(const char *directory, int ranks);
void spool_write(struct spool *spool, int rank, struct kernel *kernel);
void spool_finish(struct spool *spool);
/* Once it is finished, in a process of the rank's own. False at the end. */
bool spool_read(struct spool *spool, int rank, struct kernel *kernel);

#endif
