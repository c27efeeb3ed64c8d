/* Open Mosaic's checks: everyone took part, the metrics rose under load, and they rest when idle.
 */
#ifndef ANALYZER_COVERAGE_H
#define ANALYZER_COVERAGE_H

#include "analyzer/check/activity.h"
#include "analyzer/check/verdict.h"
#include "analyzer/series/totals.h"
#include "formats/profile/profile.h"

/* `activity` is NULL for a run without traces. */
void check_coverage(Verdict *verdict, const struct profile_coverage *coverage,
		    const Activity *activity);

/* `totals` is NULL likewise. */
void check_metrics_rose(Verdict *verdict, const Activity *activity, const MosaicTotals *totals);

void check_idle(Verdict *verdict, const Activity *activity, const MosaicTotals *totals);

#endif
