/* A few GPU and node metrics over time, across all devices and for the suspect's own. */
#ifndef ANALYZER_PAGE_TRENDS_H
#define ANALYZER_PAGE_TRENDS_H

#include "analyzer/diagnose/finding.h"
#include "analyzer/page/grid.h"
#include "analyzer/run/sweep.h"

enum { TREND_COLUMNS = 100 };

struct trend_values {
	double min, max, sum;
	uint64_t count;
};

struct trend {
	const char *title;
	bool of_gpus;
	uint64_t count;
	double max;
	struct trend_values all[TREND_COLUMNS], suspect[TREND_COLUMNS];
};

struct trends {
	struct period period;
	unsigned count;
	struct trend all[]; /* those that have samples */
};

/* The caller frees it with g_free(). `suspect` may be NULL. */
struct trends *trends_read(const struct launch *launch, const struct sweep_range *range,
			   const struct clock_report *clocks, const struct finding *suspect,
			   GError **error);

#endif
