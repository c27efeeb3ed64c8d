/* Matches operations across ranks. A meeting keeps only sums and extremes of its members, so the
 * order in which they arrive does not matter and its size does not grow with their number. */
#ifndef ANALYZER_MEETINGS_H
#define ANALYZER_MEETINGS_H

#include "analyzer/run/batch.h"

struct meetings *meetings_new(const struct launch *launch);
void meetings_free(struct meetings *meetings);

/* From any thread. NULL for a message whose peer is not known. */
struct stream *meetings_stream(struct meetings *meetings, const struct op_shape *shape);

/* Queues an aligned batch's rows for their communicators. Runs alone. */
void meetings_offer(struct meetings *meetings, struct batch *batch);

struct meeting_round {
	unsigned step;
	unsigned oldest_step_in_use; /* batches joined earlier have all been delivered */
	int64_t now_ns;		     /* rows up to about here have been offered */
	bool last;
	bool saw_everything; /* with `last`: a member that has not come never did */
	void (*report)(void *data, const struct stream *stream, const struct meeting *meeting);
	void *data;
};

/* Joins a communicator's queued rows, and reports the meetings that no one else will join. */
void meetings_convene(struct meetings *meetings, unsigned comm, const struct meeting_round *round);

/* Whether no one else will join these rows' meetings. */
bool stream_run_is_final(const struct stream_run *run);

/* When it counts as having happened. */
int64_t meeting_time(const struct meeting *meeting);

/* After the last round: whether that all-to-all is known to have hung. */
bool meetings_exchange_is_stuck(struct meetings *meetings, const struct comm *comm, uint64_t seq);

#endif
