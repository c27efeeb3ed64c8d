/* Totals of the operations that finished. */
#ifndef SIM_TALLY_H
#define SIM_TALLY_H

#include "samples/sim/timing.h"

struct total {
	uint64_t count, bytes;
};

/* Messages or network bytes from one rank to another. */
struct traffic {
	int to;
	const struct comm *comm; /* NULL for a link */
	struct total total;
};

struct rank_tally {
	uint64_t calls;
	int64_t kernel_ns, wait_ns; /* sums, not unions */
	struct traffic *traffic;
	size_t traffic_count, traffic_room;
};

struct tally {
	struct total (*collectives)[FUNCS]; /* by communicator */
	struct rank_tally *ranks;
};

void tally_init(struct tally *tally, const struct job *job);
void tally_add(struct tally *tally, const struct meeting *meeting, int64_t kill);

#endif
