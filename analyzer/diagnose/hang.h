/* The causes of a hang. Each adds its findings and returns how many. */
#ifndef ANALYZER_HANG_H
#define ANALYZER_HANG_H

#include "analyzer/diagnose/diagnose.h"
#include "analyzer/diagnose/waits.h"

/* Ranks that are waited for, and wait for no one. */
unsigned find_missing_ranks(const Waits *waits, GPtrArray *findings);

/* Likewise, where they left no trace that tells, or where they were busy elsewhere. */
unsigned find_untraced_ranks(const Waits *waits, GPtrArray *findings);
unsigned find_busy_ranks(const Waits *waits, GPtrArray *findings);

/* Sends that never completed, in operations that every member has started. */
unsigned find_stalled_links(const Waits *waits, GPtrArray *findings);

unsigned find_deadlock(const Waits *waits, GPtrArray *findings);

/* Tries them all, and fills in the standings. */
void explain_hang(const Waits *waits, Diagnosis *diagnosis);

/* Adds who waits in the blockage, for how long, and how many more are held up. */
void cite_blockage(struct finding *finding, const Waits *waits, const struct blockage *blockage);

#endif
