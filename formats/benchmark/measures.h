/* What a profile can bound, and where each such figure comes from. */
#ifndef FORMATS_BENCHMARK_MEASURES_H
#define FORMATS_BENCHMARK_MEASURES_H

#include <stdbool.h>

enum measure_id {
	/* From ranks' traces. */
	MEASURE_BUSBW,
	MEASURE_ALGBW,
	MEASURE_LATENCY,
	MEASURE_LINK,
	MEASURE_WAIT,
	/* From a node's samples. */
	MEASURE_GPU_UTILIZATION,
	/* Only from benchmarks. */
	MEASURE_BANDWIDTH,
	MEASURE_MESSAGE_RATE,
	MEASURE_GFLOPS,
	MEASURE_REFINED_GFLOPS,
	MEASURE_WRITE,
	MEASURE_READ,
	MEASURE_WRITE_IOPS,
	MEASURE_READ_IOPS,
	MEASURE_DOWNLOAD,
	MEASURE_UPLOAD,
	MEASURE_COUNT,
};

struct measure {
	const char *name; /* in profiles, traces and JSON */
	const char *unit;
	const char *benchmarks[4]; /* those that give it */
	bool by_func, by_size;
	bool lower_is_better;
};

extern const struct measure measures[MEASURE_COUNT];

/* NULL for a name that this version does not know. */
const struct measure *measure_named(const char *name);

#endif
