/* When each kind of one rank's operations came. */
#ifndef ANALYZER_RECURRENCE_H
#define ANALYZER_RECURRENCE_H

#include "analyzer/stats/steps.h"

enum { MOST_STRETCHES = 4096, MOST_RHYTHM = 2048 };

/* Operations of one communicator, function and size; or three messages in one order. */
struct recurrence {
	uint64_t key;
	uint64_t size;
	unsigned func;
	bool is_sequence;
	int64_t first_ns, last_ns;
	struct sketch intervals;
	uint64_t last_id, last_distance, like_distances; /* in operations */
	GArray *stretches;
	uint64_t steps_a_stretch;

	/* The first intervals, less what one late rank added to them, as logarithms. */
	GArray *rhythm;
	int64_t last_delay_ns;
};

typedef struct recurrences {
	GHashTable *by_key;
	GPtrArray *all;
	unsigned rank; /* its index, or G_MAXUINT */
	int64_t first_ns, last_ns;
	int64_t delay_ns; /* all that single ranks have kept the others waiting */
	bool all_timed;	  /* so that the delay is known */
	uint64_t last_messages[2];
} Recurrences;

/* The visitor's data is the result. `rank` may be NULL. */
struct visitor recurrences_begin(const struct rank *rank);
void recurrences_free(Recurrences *recurrences);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recurrences, recurrences_free)

#endif
