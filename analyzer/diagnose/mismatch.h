/* Ranks that disagree about an operation, whether the job then hung or ran on. */
#ifndef ANALYZER_MISMATCH_H
#define ANALYZER_MISMATCH_H

#include "analyzer/diagnose/finding.h"
#include "analyzer/diagnose/slips.h"
#include "analyzer/diagnose/tails.h"

struct visitor mismatches_begin(const struct launch *launch);

/* Adds a finding for each communicator's first mismatch, and frees the visitor's data.
 * `since_ns`, by communicator, gets its time. */
void mismatches_end(void *data, const struct tail *tails, const Slips *slips, GPtrArray *findings,
		    int64_t *since_ns);

/* The all-to-alls in which a sender and a receiver disagree. Likewise. */
struct visitor exchange_pairs_begin(const struct launch *launch);
void exchange_pairs_end(void *data, GPtrArray *findings, int64_t *since_ns);

#endif
