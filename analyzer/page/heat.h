/* What each band of ranks did over time. */
#ifndef ANALYZER_PAGE_HEAT_H
#define ANALYZER_PAGE_HEAT_H

#include "analyzer/page/grid.h"
#include "analyzer/run/sweep.h"

enum heat_layer {
	HEAT_LATE, /* the share of time that a collective lacked only this rank: a band's worst */
	HEAT_WAITING, /* the share of time that it waited for others: a band's mean */
	HEAT_RATE,    /* operations a second: a band's least */
	HEAT_LAYERS,
};

struct heat {
	struct period period;
	struct bands bands;
	/* A band's columns are together. NaN where none of its ranks had anything to measure. */
	float *cells[HEAT_LAYERS];
};

struct visitor heat_begin(const struct launch *launch, const struct period *period,
			  struct bands bands);
struct heat *heat_end(void *data);
void heat_free(struct heat *heat);

#endif
