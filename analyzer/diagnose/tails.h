/* How far each rank got, and what its past says is normal for it. */
#ifndef ANALYZER_TAILS_H
#define ANALYZER_TAILS_H

#include "analyzer/diagnose/operation.h"

enum { RECENT_OPERATIONS = 32, HABIT_SLOTS = 4096 };

/* A rank's part in one stream. */
struct progress {
	uint64_t key;
	uint64_t issued;	    /* its highest number + 1 */
	struct operation unmatched; /* the first since the last that every member joined */
};

struct tail {
	const struct rank *rank;
	GHashTable *progress;
	GArray *open; /* struct operation: in flight at the end, abandoned, or not seen to finish */
	GArray *transfers; /* struct nt_transfer: likewise */

	/* Plain data from here on. */
	struct operation last_finished;
	int64_t last_done_ns;	    /* its end or, where ends are not known, the last issue */
	int64_t end_ns;		    /* when it was last known to live */
	uint64_t finished_below_id; /* the latest that it is known to have finished, + 1 */
	bool had_gpu_times;

	int64_t longest_pause_ns, longest_operation_ns; /* after the warm-up */
	int64_t longest_awaited_ns[2]; /* by others, for its host and for its GPU */
	uint8_t comm_uses[256];
	bool has_unproven; /* issued since the last that is known to have finished */
	unsigned idle_spells;

	struct operation recent[RECENT_OPERATIONS]; /* the last to be written */
	unsigned recent_count;
	uint32_t last_kinds[2];
	uint8_t habits[HABIT_SLOTS];   /* how often one kind of operation followed another */
	uint8_t uses[HABIT_SLOTS / 2]; /* how often each came at all */
};

/* For a sweep that matches. */
struct visitor tails_begin(const struct launch *launch);

/* By rank index, and then one with no rank. Takes the visitor's data. */
struct tail *tails_end(void *data, const struct clock_report *clocks);
void tails_free(struct tail *tails);

/* NULL if it issued nothing there. `peer` counts only for messages. */
const struct progress *tail_progress(const struct tail *tail, const struct comm *comm,
				     unsigned func, unsigned numbering, int peer);

/* Its place in the rank's order was new: by function and communicator alone, or also by size. */
enum novelty { USUAL, NEW_BY_SIZE, NEW };
enum novelty tail_novelty(const struct tail *tail, const struct operation *operation);

/* Whether the rank made this very call at other times too. */
bool tail_uses_often(const struct tail *tail, const struct operation *operation);

/* Whether it is recent enough for the two before it to be known. */
bool tail_knows_place(const struct tail *tail, const struct operation *operation);

/* What the rank issued just before it, or NULL. */
const struct operation *tail_before(const struct tail *tail, uint64_t id);

#endif
