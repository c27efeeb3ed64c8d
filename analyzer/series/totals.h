/* What a replay would add to each of Open Mosaic's totals, worked out by the same code. */
#ifndef ANALYZER_SERIES_TOTALS_H
#define ANALYZER_SERIES_TOTALS_H

#include "analyzer/run/sweep.h"

struct mosaic_total {
	double total;	 /* it rose if this is above 0 */
	double *by_host; /* by rank->host_index */
	/* Why this run cannot make it rise (no network traffic, too few sizes, the recording
	 * level). NULL if it rose, or should have. */
	const char *not_applicable;
};

typedef struct mosaic_totals MosaicTotals;

/* Sweeps the launch once. Nothing is modelled. */
MosaicTotals *mosaic_totals(struct launch *launch, const struct sweep_range *range, GError **error);
void mosaic_totals_free(MosaicTotals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MosaicTotals, mosaic_totals_free)

/* `name` is a counter's name or a histogram's sum, such as "nccl_profiler_rank_bytes_total" or
 * "nccl_profiler_collective_count_sum". NULL for a name that Mosaic does not have. */
const struct mosaic_total *mosaic_total(const MosaicTotals *totals, const char *name);

#endif
