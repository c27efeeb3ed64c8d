/* Ties the hosts' clocks together from the operations that they share.
 *
 * All members of an AllReduce, AllGather or ReduceScatter end at about the same time, the more so
 * the smaller it is, and none ends before another has started. So the differences of their ends
 * estimate the offset between two clocks, and starts against ends bound it. Messages give only the
 * bound, and are used where there is nothing better. */
#ifndef ANALYZER_CLOCKS_H
#define ANALYZER_CLOCKS_H

#include "analyzer/run/batch.h"

struct clocks *clocks_new(const struct launch *launch);
void clocks_free(struct clocks *clocks);

/* Picks a few rows of a batch that is not yet aligned. One thread a rank. */
void clocks_sample(struct clocks *clocks, const struct batch *batch);

/* Refits every clock to the samples so far. Runs alone. */
void clocks_update(struct clocks *clocks, int64_t now_ns);

const struct clock_model *clocks_model(const struct clocks *clocks, const struct rank *rank);
void clocks_report(const struct clocks *clocks, struct clock_report *reports);

#endif
