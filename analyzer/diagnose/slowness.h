/* The causes of a slow run. */
#ifndef ANALYZER_SLOWNESS_H
#define ANALYZER_SLOWNESS_H

#include "analyzer/diagnose/finding.h"
#include "analyzer/diagnose/timeline.h"
#include "analyzer/stats/steps.h"

/* A smaller loss in all is not worth anyone's night. */
#define LEAST_LOSS_NS (50.0 * MILLISECOND_NS)

void find_stragglers(const Timelines *timelines, const Steps *steps, GPtrArray *findings);

/* The longest single wait, at `info`, if it stands out in a run with nothing worse. */
void find_longest_pause(const Timelines *timelines, const Steps *steps, GPtrArray *findings);

/* slow_links_end() comes after find_stragglers(), and frees the visitor's data. */
struct visitor slow_links_begin(const struct launch *launch, const struct windows *windows);
void slow_links_end(void *data, GPtrArray *findings);

#endif
