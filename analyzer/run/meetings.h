/* Matches operations across ranks: seats each row in its meeting, a round for each step. */
#ifndef ANALYZER_MEETINGS_H
#define ANALYZER_MEETINGS_H

#include "analyzer/run/audience.h"
#include "analyzer/run/batch.h"
#include "analyzer/run/division.h"
#include "analyzer/run/workers.h"

struct meetings *meetings_new(const Division *division);
void meetings_free(struct meetings *meetings);

/* From any thread. NULL for a message whose peer is not known. */
struct stream *meetings_stream(struct meetings *meetings, const struct op_shape *shape);

/* Queues an aligned batch's rows for their communicators. Runs alone. */
void meetings_offer(struct meetings *meetings, struct batch *batch);

/* The same in every process. */
struct meeting_round {
	unsigned step;

	int64_t now_ns; /* rows up to about here have been offered */
	bool last;
	bool saw_everything; /* with `last`: a member that has not come never did */
};

/* Joins the queued rows, and tells the audience of the meetings that no one else will join. */
void meetings_convene(struct meetings *meetings, Workers *workers,
		      const struct meeting_round *round, const struct audience *audience);

/* How many of a joined batch's first rows are in meetings that no one else will join. */
size_t meetings_final_rows(const struct batch *batch);

/* A meeting is freed in the next step, unless a batch that still needs it says so. From any thread.
 */
void meetings_keep(const struct batch *batch, unsigned step);

/* After the last round: whether that all-to-all is known to have hung. */
bool meetings_exchange_is_stuck(struct meetings *meetings, const struct comm *comm, uint64_t seq);

#endif
