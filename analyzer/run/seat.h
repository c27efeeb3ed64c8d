/* A meeting while its members arrive. It keeps only sums and extremes, so neither their order nor
 * which process saw each of them matters, and its size does not grow with their number. */
#ifndef ANALYZER_SEAT_H
#define ANALYZER_SEAT_H

#include "analyzer/run/batch.h"

/* Empty while meeting.arrived is 0. */
struct seat {
	struct meeting meeting;
	uint64_t signature;
	uint64_t last_mark; /* of the last shape and clock joined */
	int64_t untimed_end_ns, open_until_ns, clock_error_ns;
	uint32_t clock, root;
	uint32_t complete_step;
	bool several_clocks;
};

void seat_take(struct seat *seat, const struct batch *batch, const struct op_shape *shape,
	       uint64_t seq);

/* What depends only on a row's shape and its batch's clock. Joining it twice changes nothing. */
void seat_join_shape(struct seat *seat, const struct batch *batch, const struct op_shape *shape);

/* Adds the members that another process saw. */
void seat_merge(struct seat *seat, const struct seat *other, bool sums_sizes);

/* Draws what follows from the members so far. */
void seat_conclude(struct seat *seat);

static inline void note_latest(struct latest *latest, int64_t ns, int comm_rank)
{
	bool later = ns > latest->ns || (ns == latest->ns && comm_rank < latest->comm_rank);

	latest->second_ns = MAX(latest->second_ns, MIN(ns, latest->ns));
	latest->comm_rank = later ? comm_rank : latest->comm_rank;
	latest->ns = MAX(latest->ns, ns);
}

static inline void seat_join_times(struct seat *seat, const struct op_shape *shape,
				   int64_t issue_ns, int64_t start_ns, int64_t end_ns)
{
	struct meeting *meeting = &seat->meeting;

	note_latest(&meeting->issue, issue_ns, shape->comm_rank);
	if (G_UNLIKELY(!shape->gpu_timed)) {
		meeting->counted += shape->counted;
		seat->untimed_end_ns = MAX(seat->untimed_end_ns, shape->counted ? end_ns : 0);
		return;
	}
	meeting->counted++;
	meeting->timed++;
	note_latest(&meeting->start, start_ns, shape->comm_rank);
	meeting->first_start_ns = MIN(meeting->first_start_ns, start_ns);
	meeting->last_end_ns = MAX(meeting->last_end_ns, end_ns);
	meeting->shortest_ns = MIN(meeting->shortest_ns, end_ns - start_ns);
	meeting->longest_ns = MAX(meeting->longest_ns, end_ns - start_ns);
}

/* Equal for batches whose clocks would add the same to a meeting. */
static inline uint64_t clock_mark(const struct batch *batch)
{
	return (((uint64_t)batch->view.rank->clock_index << 32 | batch->clock.root) *
			0x9e3779b97f4a7c15u +
		batch->clock.error_ns) *
	       0xff51afd7ed558ccdu;
}

static inline void seat_join(struct seat *seat, const struct batch *batch, size_t row,
			     uint64_t batch_mark, bool sums_sizes)
{
	const struct op_shape *shape = &batch->shapes[batch->shape[row]];
	uint64_t mark = shape->mark ^ batch_mark;

	if (!seat->meeting.arrived)
		seat_take(seat, batch, shape, batch->seq[row]);
	else if (mark != seat->last_mark || !shape->counted)
		seat_join_shape(seat, batch, shape);
	seat->last_mark = mark;
	seat->meeting.arrived++;
	if (sums_sizes)
		seat->meeting.size += batch->sent[row];
	seat_join_times(seat, shape, batch->issue_ns[row], batch->start_ns[row],
			batch->end_ns[row]);
}

static inline int64_t seat_finished_ns(const struct seat *seat)
{
	return MAX(seat->untimed_end_ns, seat->meeting.last_end_ns);
}

/* When it counts as having happened. */
static inline int64_t seat_time(const struct seat *seat)
{
	return MAX(seat->meeting.issue.ns, seat_finished_ns(seat));
}

#endif
