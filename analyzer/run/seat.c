#include "analyzer/run/seat.h"

/* A GPU's clock is tied to its host's to about the time that the proxy takes to notice a stamp. */
#define SAME_HOST_ERROR_NS 5000

void seat_take(struct seat *seat, const struct batch *batch, const struct op_shape *shape,
	       uint64_t seq)
{
	static const struct seat empty = {
		.meeting = {
			.aligned = true,
			.issue = { INT64_MIN, INT64_MIN },
			.start = { INT64_MIN, INT64_MIN },
			.first_start_ns = INT64_MAX,
			.last_end_ns = INT64_MIN,
			.shortest_ns = INT64_MAX,
		},
	};

	*seat = empty;
	seat->meeting.seq = seq;
	seat->meeting.barrier = nt_is_barrier(shape->keys.func);
	seat->signature = shape->signature;
	seat->clock = batch->view.rank->clock_index;
	seat->root = batch->clock.root;
	seat_join_shape(seat, batch, shape);
}

void seat_join_shape(struct seat *seat, const struct batch *batch, const struct op_shape *shape)
{
	struct meeting *meeting = &seat->meeting;

	meeting->mismatched |= seat->signature != shape->signature;
	if (shape->keys.numbering != NT_BY_EXCHANGE)
		meeting->size = MAX(meeting->size, shape->size);
	meeting->algo = MAX(meeting->algo, shape->keys.algo);
	meeting->proto = MAX(meeting->proto, shape->keys.proto);
	meeting->end_is_early |= shape->gpu_timed && shape->keys.timing == NT_GPU_END_EARLY;
	meeting->aligned &= seat->root == batch->clock.root;
	seat->clock_error_ns = MAX(seat->clock_error_ns, batch->clock.error_ns);
	seat->several_clocks |= seat->clock != batch->view.rank->clock_index;
	if (!shape->counted)
		seat->open_until_ns = shape->keys.flags & NT_ABANDONED
					      ? INT64_MAX
					      : MAX(seat->open_until_ns, batch->open_until_ns);
}

static void merge_latest(struct latest *latest, const struct latest *other)
{
	note_latest(latest, other->ns, other->comm_rank);
	latest->second_ns = MAX(latest->second_ns, other->second_ns);
}

void seat_merge(struct seat *seat, const struct seat *other, bool sums_sizes)
{
	struct meeting *meeting = &seat->meeting;
	const struct meeting *more = &other->meeting;

	if (!meeting->arrived) {
		*seat = *other;
		return;
	}
	meeting->arrived += more->arrived;
	meeting->counted += more->counted;
	meeting->timed += more->timed;
	meeting->aligned &= more->aligned && seat->root == other->root;
	meeting->end_is_early |= more->end_is_early;
	meeting->mismatched |= more->mismatched || seat->signature != other->signature;
	merge_latest(&meeting->start, &more->start);
	merge_latest(&meeting->issue, &more->issue);
	meeting->first_start_ns = MIN(meeting->first_start_ns, more->first_start_ns);
	meeting->last_end_ns = MAX(meeting->last_end_ns, more->last_end_ns);
	meeting->shortest_ns = MIN(meeting->shortest_ns, more->shortest_ns);
	meeting->longest_ns = MAX(meeting->longest_ns, more->longest_ns);
	meeting->size = sums_sizes ? meeting->size + more->size : MAX(meeting->size, more->size);
	meeting->algo = MAX(meeting->algo, more->algo);
	meeting->proto = MAX(meeting->proto, more->proto);
	seat->untimed_end_ns = MAX(seat->untimed_end_ns, other->untimed_end_ns);
	seat->open_until_ns = MAX(seat->open_until_ns, other->open_until_ns);
	seat->clock_error_ns = MAX(seat->clock_error_ns, other->clock_error_ns);
	seat->several_clocks |= other->several_clocks || seat->clock != other->clock;
}

void seat_conclude(struct seat *seat)
{
	/* A killed job's last heartbeats are up to a second apart. */
	seat->meeting.stuck =
		seat->open_until_ns && seat->open_until_ns - SECOND_NS > seat_finished_ns(seat);
	seat->meeting.wait_bound_ns =
		SAME_HOST_ERROR_NS + (seat->several_clocks ? 2 * seat->clock_error_ns : 0);
}
