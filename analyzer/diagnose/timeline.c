#include "analyzer/diagnose/timeline.h"

#include "analyzer/stats/steps.h"

/* The window that the last operation fell in: the next nearly always does too. */
struct spot {
	const struct windows *windows;
	unsigned index;
	int64_t start_ns, end_ns;
};

static inline unsigned move_to(struct spot *spot, int64_t ns)
{
	if (G_UNLIKELY(ns < spot->start_ns || ns >= spot->end_ns)) {
		spot->index = window_of(spot->windows, ns);
		spot->start_ns = spot->windows->start_ns + spot->index * spot->windows->width_ns;
		spot->end_ns = spot->start_ns + spot->windows->width_ns;
	}
	return spot->index;
}

/* Adds an interval that ends in the spot to the floats that lie `stride` apart. */
static inline void spread(const struct spot *spot, float *values, size_t stride, int64_t start_ns,
			  int64_t end_ns)
{
	int64_t edge_ns = spot->start_ns;
	unsigned index = spot->index;

	for (; G_UNLIKELY(start_ns < edge_ns) && index > 0;
	     edge_ns -= spot->windows->width_ns, index--) {
		values[index * stride] += end_ns - edge_ns;
		end_ns = edge_ns;
	}
	values[index * stride] += end_ns - start_ns;
}

static struct share *share_of(struct timeline *timeline, const struct op_shape *shape)
{
	struct share **share = &timeline->shares[shape->keys.comm];

	if (!*share) {
		*share = g_new0(struct share, 1);
		(*share)->comm = shape->comm;
	}
	return *share;
}

/* The neighbours in a ring count as above and below even where it wraps. */
static enum direction direction_of(const struct op_shape *shape)
{
	int size = shape->comm->size, step = shape->keys.peer - shape->comm_rank;
	bool up = size > 2 && ABS(step) == size - 1 ? step < 0 : step > 0;

	if (shape->keys.func == NT_SEND)
		return up ? SENDS_UP : SENDS_DOWN;
	return up ? RECEIVES_FROM_ABOVE : RECEIVES_FROM_BELOW;
}

static inline void note_gap(struct window *window, float gap_ns, float before_ns)
{
	if (G_LIKELY(2 * gap_ns < window->longest_gap_ns))
		return;
	if (gap_ns > 2 * window->longest_gap_ns)
		window->long_gaps_ns = window->long_gaps = 0;
	if (gap_ns > window->longest_gap_ns)
		window->longest_gap_before_ns = before_ns;
	window->longest_gap_ns = MAX(window->longest_gap_ns, gap_ns);
	window->long_gaps_ns += gap_ns;
	window->long_gaps++;
}

static inline void note_lateness(struct window *window, const struct meeting *meeting,
				 int comm_rank)
{
	int64_t late_ns = meeting->start.ns - meeting->start.second_ns;

	window->late_ns += late_ns;
	if (meeting->issue.comm_rank == comm_rank)
		window->issued_late_ns +=
			MIN(meeting->issue.ns - meeting->issue.second_ns, late_ns);
}

static inline void add_timed(struct timeline *timeline, struct spot *spot,
			     const struct op_batch *batch, size_t i, struct share *share)
{
	const struct op_shape *shape = &batch->shapes[batch->shape[i]];
	const struct meeting *meeting = batch->meeting[i];
	bool comparable = meeting && meeting->timed > 1 && meeting->aligned;
	int64_t start_ns = batch->start_ns[i], end_ns = batch->end_ns[i],
		covered_ns = timeline->busy.total_ns;
	size_t stride = sizeof(struct window) / sizeof(float);
	struct window *window;

	/* Its stamp came early, but it cannot have ended before the last member began. */
	if (G_UNLIKELY(shape->keys.timing == NT_GPU_END_EARLY) && comparable &&
	    shape->keys.func != NT_SEND && meeting->start.ns > end_ns) {
		end_ns = meeting->start.ns;
		if (share)
			share->doubt_ns += meeting->wait_bound_ns;
	}
	window = &timeline->windows[move_to(spot, end_ns)];
	union_add(&timeline->busy, start_ns, end_ns);
	covered_ns = timeline->busy.total_ns - covered_ns;
	spread(spot, &timeline->windows->busy_ns, stride, end_ns - covered_ns, end_ns);
	spread(spot, &timeline->windows->kernel_ns, stride, start_ns, end_ns);
	if (timeline->busy_until_ns)
		note_gap(window, start_ns - timeline->busy_until_ns,
			 spot->start_ns - timeline->busy_until_ns);
	else
		timeline->first_ns = end_ns;
	timeline->busy_until_ns = timeline->last_ns = MAX(timeline->busy_until_ns, end_ns);

	if (!share)
		return;
	spread(spot, share->kernel_ns, 1, start_ns, end_ns);
	share->first_ns = share->timed++ ? share->first_ns : end_ns;
	share->last_ns = end_ns;
	if (!comparable || meeting->start.comm_rank != shape->comm_rank)
		return;
	note_lateness(window, meeting, shape->comm_rank);
	if (G_UNLIKELY(meeting->start.ns - meeting->start.second_ns > timeline->most_late_ns) &&
	    meeting->complete) {
		timeline->most_late_ns = meeting->start.ns - meeting->start.second_ns;
		timeline->most_late = operation_from(batch, i);
	}
}

/* Every member gets the same weights, so the error of a host's clock cancels between its ranks. */
static void add_untimed(struct spot *spot, const struct op_batch *batch, size_t i,
			struct share *share)
{
	const struct meeting *meeting = batch->meeting[i];

	share->untimed++;
	if (!meeting || !meeting->complete || meeting->timed || meeting->arrived < 2 ||
	    meeting->issue.ns <= share->last_issue_ns)
		return;
	if (!share->lead) {
		share->lead = g_new0(double, 2 * WINDOWS);
		share->weight = share->lead + WINDOWS;
	}
	if (share->last_issue_ns) {
		unsigned index = move_to(spot, meeting->issue.ns);
		double weight = meeting->issue.ns - share->last_issue_ns;

		share->lead[index] += weight * share->last_lead_ns;
		share->weight[index] += weight;
	}
	/* The first of a stream waits for connections. */
	share->last_issue_ns = batch->seq[i] ? meeting->issue.ns : 0;
	share->last_lead_ns = meeting->issue.ns - batch->issue_ns[i];
	if (meeting->issue.ns - meeting->issue.second_ns >= CHECKPOINT_NS)
		share->last_lead_ns = 0;
	share->unaligned |= !meeting->aligned;
	share->clock_error_ns = meeting->wait_bound_ns;
}

static void on_operations(void *data, const struct op_batch *batch)
{
	Timelines *timelines = data;
	struct timeline *timeline = &timelines->ranks[batch->rank->index];
	struct spot spot = { &timelines->windows };

	union_shift(&timeline->busy, batch->jump_ns);
	timeline->busy_until_ns += timeline->busy_until_ns ? batch->jump_ns : 0;
	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		bool is_message = nt_is_p2p(shape->keys.func);
		struct share *share = is_message ? NULL : share_of(timeline, shape);

		if (is_message && shape->keys.peer != shape->comm_rank)
			timeline->messages[direction_of(shape)]++;
		if (share && shape->keys.func == NT_BROADCAST &&
		    shape->keys.peer == shape->comm_rank)
			share->own_broadcasts++;
		if (batch->sent)
			timeline->windows[move_to(&spot, batch->end_ns[i])].load +=
				MAX(batch->sent[i], batch->received[i]);
		if (G_LIKELY(shape->gpu_timed))
			add_timed(timeline, &spot, batch, i, share);
		else if (share && shape->counted)
			add_untimed(&spot, batch, i, share);
	}
	union_forget(&timeline->busy, batch->later_from_ns);
}

static struct share *carry_share(Parcel *parcel, const struct launch *launch, struct share *share)
{
	share = carry_block(parcel, share, sizeof(*share));
	if (!share)
		return NULL;
	share->comm = carry_comm(parcel, launch, share->comm);
	share->lead = carry_block(parcel, share->lead, sizeof(double[2 * WINDOWS]));
	share->weight = share->lead ? share->lead + WINDOWS : NULL;
	return share;
}

static void carry_timeline(Parcel *parcel, void *data, const struct rank *rank)
{
	struct timeline *timeline = &((Timelines *)data)->ranks[rank->index];

	carry_bytes(parcel, timeline->windows, sizeof(struct window[WINDOWS]));
	for (unsigned c = 0; c < rank->memberships->len; c++)
		timeline->shares[c] = carry_share(parcel, rank->launch, timeline->shares[c]);
	CARRY_FROM(parcel, timeline, messages);
	operation_mend(parcel, rank->launch, &timeline->most_late);
	union_carry(parcel, &timeline->busy);
}

static struct visitor begin_for_lead(const struct launch *launch)
{
	return timelines_begin(launch, &(struct windows){ 0 });
}

const struct visitor_kind timelines_kind = { begin_for_lead, (GDestroyNotify)timelines_free,
					     carry_timeline };

struct visitor timelines_begin(const struct launch *launch, const struct windows *windows)
{
	Timelines *timelines = g_new(Timelines, 1);

	*timelines = (Timelines){ launch, *windows, g_new0(struct timeline, launch->ranks->len) };
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		timelines->ranks[r] =
			(struct timeline){ rank, g_new0(struct window, WINDOWS),
					   g_new0(struct share *, rank->memberships->len) };
	}
	return (struct visitor){ timelines, .operations = on_operations, .kind = &timelines_kind,
				 .setup = &timelines->windows, .setup_size = sizeof(*windows) };
}

void timelines_free(Timelines *timelines)
{
	for (struct timeline *timeline = timelines->ranks;
	     timeline < timelines->ranks + timelines->launch->ranks->len; timeline++) {
		for (unsigned c = 0; c < timeline->rank->memberships->len; c++) {
			if (timeline->shares[c])
				g_free(timeline->shares[c]->lead);
			g_free(timeline->shares[c]);
		}
		union_clear(&timeline->busy);
		g_free(timeline->shares);
		g_free(timeline->windows);
	}
	g_free(timelines->ranks);
	g_free(timelines);
}

const struct share *timeline_share(const struct timeline *timeline, const struct comm *comm)
{
	for (unsigned c = 0; c < timeline->rank->memberships->len; c++)
		if (timeline->shares[c] && timeline->shares[c]->comm == comm)
			return timeline->shares[c];
	return NULL;
}
