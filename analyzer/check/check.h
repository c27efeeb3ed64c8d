/* Checks a run against profiles. */
#ifndef ANALYZER_CHECK_H
#define ANALYZER_CHECK_H

#include "analyzer/check/verdict.h"
#include "analyzer/run/scope.h"

/* Every launch, newest first, and then the benchmarks, against each of `profiles`. */
Verdict *check_run(const Scope *scope, const GPtrArray *profiles, GError **error);

/* That nothing happened in the launches' ranges. */
Verdict *check_run_is_idle(const Scope *scope, GError **error);

#endif
