/* Compares a pipeline's stages with each other. */
#ifndef ANALYZER_STAGES_H
#define ANALYZER_STAGES_H

#include "analyzer/diagnose/finding.h"
#include "analyzer/diagnose/lateness.h"

/* A heavier stage becomes a finding at `info`. Where it has no replica, and began to be slow
 * mid-run or is one rank among like stages, its ranks join the laggards instead. */
void compare_stages(const Periods *periods, const unsigned *roles, GArray *laggards,
		    GPtrArray *findings);

#endif
