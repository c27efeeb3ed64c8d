/* The running sums behind a struct size_stats. */
#ifndef ANALYZER_TALLY_H
#define ANALYZER_TALLY_H

#include "analyzer/stats/stats.h"

struct tally {
	uint64_t min_size, max_size;
	uint8_t algo, proto;
	bool lower_bound;
	uint64_t count, bytes, unfinished;
	uint64_t transferred_bytes; /* of those whose transfer time is known */
	struct sketch time, wait, transfer;
};

void tally_add(struct tally *tally, const struct meeting *meeting, uint64_t size);
void tally_merge(struct tally *tally, const struct tally *other);
struct size_stats tally_result(const struct tally *tally, unsigned func, int ranks);
void tally_clear(void *tally);

#endif
