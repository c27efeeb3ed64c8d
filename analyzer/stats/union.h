/* The length of a union of intervals that come roughly in order. It keeps only the recent ones,
 * and keeps more once an interval has reached back past them. */
#ifndef ANALYZER_UNION_H
#define ANALYZER_UNION_H

#include "analyzer/team/parcel.h"
#include <stdint.h>

struct span {
	int64_t start_ns, end_ns;
};

/* Starts zeroed. */
struct time_union {
	int64_t total_ns;
	struct span *spans; /* disjoint and in order */
	unsigned count, capacity;
	int64_t forgotten_until_ns;
	bool too_short, was_too_short;
};

void union_insert(struct time_union *covered, int64_t start_ns, int64_t end_ns);

static inline void union_add(struct time_union *covered, int64_t start_ns, int64_t end_ns)
{
	if (end_ns <= start_ns)
		return;
	/* One unsigned comparison for "neither empty nor full". */
	if (G_UNLIKELY(covered->count - 1 >= covered->capacity - 1 ||
		       start_ns < covered->spans[covered->count - 1].end_ns)) {
		union_insert(covered, start_ns, end_ns);
		return;
	}
	covered->spans[covered->count++] = (struct span){ start_ns, end_ns };
	covered->total_ns += end_ns - start_ns;
}

/* Saves memory, if no further interval should start before `ns`. */
void union_forget(struct time_union *covered, int64_t ns);

/* Moves what it remembers, when the clock has jumped. */
void union_shift(struct time_union *covered, int64_t ns);
/* Only the total arrives, in place of whatever was there. */
void union_carry(Parcel *parcel, struct time_union *covered);
void union_clear(struct time_union *covered);

#endif
