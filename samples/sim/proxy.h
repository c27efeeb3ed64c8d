/* What a rank's proxy thread reports of a kernel: its channels, and its network transfers. */
#ifndef SIM_PROXY_H
#define SIM_PROXY_H

#include "samples/sim/agenda.h"
#include "samples/sim/kernel.h"

struct proxy {
	const struct job *job;
	struct skew gpu_clock;
	uint64_t random;
	int pid;
	/* For each communicator: the channels that a send to self has put out of step. */
	struct drift {
		int channels;
		int64_t start, end; /* of its previous kernel, whose times they show */
	} drift[ROLES];
};

/* The most events that proxy_plan adds. */
size_t proxy_event_bound(const struct kernel *kernel);
/* The plan begins with the Coll, or with a P2p for each flow, already started. */
void proxy_plan(struct proxy *proxy, struct plan *plan, const struct kernel *kernel);

#endif
