/* When an operation's transfers run and its kernels end, given when each member's began. */
#ifndef SIM_TIMING_H
#define SIM_TIMING_H

#include "samples/sim/faults.h"

struct meeting {
	const struct comm *comm;
	int first, size;	 /* the members who take part */
	struct kernel **kernels; /* theirs, from `first` on; NULL for one who never calls */
	int step;
	bool disagrees, hangs; /* one member's call differs; and so none gets through */
	uint64_t key;
	int64_t last_start; /* set by time_meeting */
};

struct link_speed {
	int64_t latency, bytes_per_ms;
};

/* Of a healthy link between two ranks on different hosts. */
struct link_speed link_speed(const struct job *job, int from, int to);
void time_meeting(const struct job *job, struct faults *faults, struct meeting *meeting);

#endif
