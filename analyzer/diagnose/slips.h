/* A member that called another function in the place of one is numbered one behind for good, and
 * so seems to start each collective after the others have ended it. So does one whose GPU times
 * were placed late, but only the first has also made more other calls by then. */
#ifndef ANALYZER_SLIPS_H
#define ANALYZER_SLIPS_H

#include "analyzer/run/sweep.h"

struct slip {
	unsigned func;
	int comm_rank;
	uint64_t seq;
	int64_t since_ns;
};

typedef struct slips Slips;

/* The visitor's data is the Slips. */
struct visitor slips_begin(const struct launch *launch);
void slips_free(void *slips);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Slips, slips_free)

/* Or NULL. */
const struct slip *first_slip(const Slips *slips, const struct comm *comm);

#endif
