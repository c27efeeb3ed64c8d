/* What a few ranks did in the moments around a hang: those at fault, and some of each group that
 * waited for them. */
#ifndef ANALYZER_PAGE_MOMENTS_H
#define ANALYZER_PAGE_MOMENTS_H

#include "analyzer/diagnose/diagnose.h"
#include "analyzer/page/grid.h"

/* Where several hold at once, the last of them shows. */
enum moment {
	MOMENT_IDLE,
	MOMENT_NOT_STARTED,
	MOMENT_WAITING,
	MOMENT_TRANSFER,
	MOMENT_UNTIMED,
	MOMENT_STUCK,
	MOMENT_KINDS,
};

enum { MOMENT_COLUMNS = 800, MOMENT_MOST_RANKS = 32 };

struct moments {
	struct period period;
	unsigned count;
	struct moments_row {
		const struct rank *rank;
		bool at_fault;
		int64_t finished_ns;
		uint8_t columns[MOMENT_COLUMNS]; /* enum moment */
	} rows[MOMENT_MOST_RANKS];
};

/* The visitor's data is a struct moments, which the caller frees with g_free(). */
struct visitor moments_begin(const Diagnosis *diagnosis, const struct period *launch_period);

#endif
