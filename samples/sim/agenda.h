/* The callbacks that a rank's proxy thread has yet to make, in order of time. */
#ifndef SIM_AGENDA_H
#define SIM_AGENDA_H

#include "samples/sim/job.h"

/* An event, and what its start will say. */
struct planned {
	struct event event;
	struct event *parent;
	enum event_type type;
	int rank;
	union {
		struct proxy_op_fields proxy_op;
		struct kernel_fields kernel;
		int step;
	};
};

/* The events of one call. It frees itself when it is released and its callbacks are all made. */
struct plan {
	struct communicator *comm;
	size_t pending, used;
	struct planned events[];
};

struct plan *plan_create(struct communicator *comm, size_t most_events);
struct planned *plan_event(struct plan *plan, enum event_type type, struct event *parent);
void plan_release(struct plan *plan);

enum { NO_STATE = -1 };
enum moment { STARTS, CHANGES, STOPS };

/* At `time`, if it ever comes: the event's start, then the state if any, or else its stop. */
void agenda_add(struct plan *plan, struct planned *event, int64_t time, enum moment moment,
		int state, uint64_t value);
/* Makes the callbacks that are due by `time`. */
void agenda_run(int64_t time);

#endif
