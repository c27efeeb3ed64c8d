/* Benchmark results in a run directory. */
#ifndef ANALYZER_BENCHMARKS_STORE_H
#define ANALYZER_BENCHMARKS_STORE_H

#include "analyzer/run/run.h"
#include "formats/benchmark/benchmark.h"

/* All that were imported into the run; there may be none. Damage adds to the run's warnings. */
Benchmarks *benchmarks_of_run(Run *run);

#endif
