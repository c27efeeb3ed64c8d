/* Checks a run against profiles. */
#ifndef ANALYZER_CHECK_H
#define ANALYZER_CHECK_H

#include "analyzer/check/verdict.h"
#include "analyzer/cli/selection.h"

/* Every selected launch, newest first, and then the benchmarks, against each of `profiles`. */
Verdict *check_run(const Selection *selection, const GPtrArray *profiles, GError **error);

/* That nothing happened in the selected range. */
Verdict *check_run_is_idle(const Selection *selection, GError **error);

#endif
