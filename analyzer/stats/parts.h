/* The parts of the statistics. Each visits a sweep, then fills in its tables and frees itself. */
#ifndef ANALYZER_STATS_PARTS_H
#define ANALYZER_STATS_PARTS_H

#include "analyzer/stats/stats.h"

struct visitor groups_begin(const struct launch *launch);
void groups_end(void *data, Stats *stats);

struct visitor ranks_begin(const struct launch *launch);
void ranks_end(void *data, Stats *stats);

struct visitor links_begin(const struct launch *launch);
void links_end(void *data, Stats *stats);

#endif
