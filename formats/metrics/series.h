/* Time series as Prometheus models them. */
#ifndef METRICS_SERIES_H
#define METRICS_SERIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct metric_label {
	const char *name;
	const char *value; /* UTF-8, never empty */
};

struct metric_sample {
	int64_t ms;
	double value;
};

/* Some consecutive samples of one series. */
struct metric_series {
	const char *name;
	const struct metric_label *labels; /* sorted by name; __name__ is one of them */
	size_t label_count;
	struct metric_sample *samples; /* oldest first */
	size_t sample_count;
};

/* The NaN that ends a series. */
#define METRIC_STALE_BITS UINT64_C(0x7ff0000000000002)

static inline void metric_mark_stale(struct metric_sample *sample)
{
	memcpy(&sample->value, &(uint64_t){ METRIC_STALE_BITS }, sizeof(sample->value));
}

static inline bool metric_is_stale(const struct metric_sample *sample)
{
	uint64_t bits;

	memcpy(&bits, &sample->value, sizeof(bits));
	return bits == METRIC_STALE_BITS;
}

#endif
