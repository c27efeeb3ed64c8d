/* The recent evidence about two clocks, and the line through it. */
#ifndef ANALYZER_CLOCK_PAIR_H
#define ANALYZER_CLOCK_PAIR_H

#include "analyzer/run/batch.h"

/* One member's view of an operation, on its own clock. */
struct sighting {
	int64_t start_ns, end_ns;
};

enum { PAIR_SLOTS = 128, BOUND_SLOTS = 8 };

/* The line through the evidence. */
struct tie {
	unsigned clocks[2]; /* the offset is the second's time minus the first's */
	bool known;
	bool settled;
	int64_t at_ns, offset_ns, error_ns; /* at_ns is on the first clock */
	double drift;
};

struct clock_pair {
	struct tie tie;
	bool changed;

	struct pair_slot {
		int64_t at_ns, ends_apart_ns;
		int64_t durations_ns[2];
		uint64_t size;
	} slots[PAIR_SLOTS];
	struct pair_bound {
		int64_t at_ns, bound_ns;
	} bounds[2][BOUND_SLOTS]; /* by the sender's side */
};

void pair_see_collective(struct clock_pair *pair, const struct sighting sides[2], uint64_t size);
void pair_see_message(struct clock_pair *pair, const struct sighting sides[2], int sender);
void pair_fit(struct clock_pair *pair);

#endif
