/* What a launch's traces cannot tell, and why, in sentences for the user. */
#ifndef ANALYZER_LIMITS_H
#define ANALYZER_LIMITS_H

#include "analyzer/run/run.h"

/* Missing traces, lost records and damage. */
void limits_of_data(const struct launch *launch, GPtrArray *sentences);

/* That the launch did not run between these times. */
void limits_of_range(const struct launch *launch, int64_t from_ns, int64_t to_ns,
		     GPtrArray *sentences);

/* What the level, a fallback or NCCL itself leaves unmeasured. */
void limits_of_recording(const struct launch *launch, GPtrArray *sentences);

/* "rank 13 (node01)", "ranks 8-15 (node01)", or "ranks 3, 9-10 (2 hosts)". */
char *describe_ranks(GPtrArray *ranks);
char *describe_absentees(const struct launch *launch);

#endif
