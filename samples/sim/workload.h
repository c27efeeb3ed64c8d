/* What the application on each rank does in a step. */
#ifndef SIM_WORKLOAD_H
#define SIM_WORKLOAD_H

#include "samples/sim/job.h"

enum action_kind {
	COMPUTE, /* on the main stream */
	CALL,
	JOIN,  /* the main stream waits for the side stream */
	PAUSE, /* the host waits for its GPU, and then for `duration` */
	HALT,  /* the host waits for its GPU, and goes no further */
};

struct action {
	enum action_kind kind;
	int64_t duration; /* of a call: setting up connections */

	enum role role;
	enum func func;
	enum datatype type;
	uint64_t count; /* as the API counts; for an all-to-all, a typical message */
	int root;
	bool on_side_stream;
	int neighbour; /* SEND_RECV: +1 or -1 */
	uint64_t recv_count;
	uint64_t routing; /* ALL_TO_ALL: the key of its uneven split, or 0 */
	bool returns;	  /* ALL_TO_ALL: the split is transposed */

	struct fault *fault; /* that begins here */
	bool oversends;	     /* ALL_TO_ALL: to the next member */
};

struct program {
	struct action *actions;
	size_t count, room;
};

/* Replaces the program. Step -1 is the start-up. */
void workload_step(const struct job *job, int rank, int step, struct program *program);
void program_insert(struct program *program, size_t position, struct action action);
/* Elements that one member of an all-to-all sends to another. */
uint64_t all_to_all_count(const struct action *action, int from, int to);

#endif
