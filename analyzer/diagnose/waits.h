/* Who was waiting for whom when a launch ended. */
#ifndef ANALYZER_WAITS_H
#define ANALYZER_WAITS_H

#include "analyzer/diagnose/tails.h"

/* A shorter wait is just a job that was killed in the middle of something. */
#define LONG_WAIT_NS (1500 * MILLISECOND_NS)

/* Where a member is with an operation that others wait in. */
enum stance {
	NO_TRACE, /* or none that reaches this far, or one that may have lost the operation */
	GONE,	  /* it stopped writing its trace at about that time */
	ABSENT,
	NOT_STARTED,
	INSIDE,
	THROUGH,
	STANCES,
};

/* An operation that cannot finish, once for all its members. */
struct blockage {
	struct operation operation; /* as the first rank found in it has it */
	const struct rank *first_rank;
	GArray *members[STANCES];    /* int: ranks in the communicator */
	int64_t since_ns, waited_ns; /* of the member that has waited longest */
	bool is_certain;	     /* some member is known not to have finished it */
	bool is_reached;	     /* from a rank that waited long */
	bool is_explained;	     /* by a mismatch */
};

struct waiter {
	const struct tail *tail;
	GPtrArray *blockages;	       /* those that it is inside */
	const struct operation *first; /* its oldest unfinished operation, or NULL */
	bool first_not_started;
	int64_t since_ns, waited_ns; /* since it last got anywhere */
	bool is_gone, is_cut, is_busy;
	struct blockage *awaited_in; /* the longest wait for it, or NULL */
	enum stance awaited_as;
};

typedef struct waits {
	const struct launch *launch;
	struct waiter *waiters; /* by rank index */
	GPtrArray *blockages;
	int64_t hang_ns; /* 0 if no rank waited long */
	int64_t step_ns; /* 0 without steps */
} Waits;

/* `mismatch_ns` is by communicator: when its members first disagreed, or 0. */
Waits *waits_find(const struct launch *launch, const struct tail *tails, const int64_t *mismatch_ns,
		  double step_ns);
void waits_free(Waits *waits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waits, waits_free)

/* Whether anyone with a trace keeps the blockage from going on. */
bool blockage_awaits_someone(const struct blockage *blockage);

/* The ranks in that stance that left a trace. */
GPtrArray *blockage_ranks(const struct blockage *blockage, enum stance stance);

#endif
