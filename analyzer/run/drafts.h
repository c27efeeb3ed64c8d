/* Where a communicator is split between processes, each seats its own members in drafts, and all
 * merge everybody's drafts, so that all have the meetings that one process would. */
#ifndef ANALYZER_DRAFTS_H
#define ANALYZER_DRAFTS_H

#include "analyzer/run/matched.h"

/* Takes this step's drafts out of the pages. */
void drafts_collect(struct matched_comm *matched, unsigned step);

/* Gives each process the drafts that concern it, its own too. `comms` is by index. */
void drafts_exchange(const Division *division, struct matched_comm **comms);

void drafts_merge(struct matched_comm *matched, const struct comm *comm, unsigned step);

#endif
