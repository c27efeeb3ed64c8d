#include "analyzer/run/sweep.h"

#include "analyzer/run/clocks.h"
#include "analyzer/run/meetings.h"
#include "analyzer/run/reader.h"
#include "analyzer/run/traffic.h"
#include "analyzer/run/workers.h"

/* A range is read with this much around it, for the other members of its first and last meetings.
 */
#define MARGIN_NS (3 * SECOND_NS / 2)

/* The longest that a batch waits for its clock to be tied, and then for its meetings to fill. */
#define CLOCK_WAIT_NS (6 * SECOND_NS)
#define MEETING_WAIT_NS (4 * SECOND_NS)

/* Steps adapt to hold about a block of each rank: more wastes memory, fewer wastes system calls. */
#define SHORTEST_STEP_NS (SECOND_NS / 16)
#define LONGEST_STEP_NS (2 * SECOND_NS)
enum { FEW_ROWS = 384, MANY_ROWS = 2048, MOST_HELD_ROWS = 4 << 20 };

struct track {
	struct rank *rank;
	struct cursor cursor;
	bool finished;
	struct batch *first, **last;
	struct batch *unjoined; /* the first that is not aligned yet */
	struct traffic *traffic;
	struct clock_model aligned_by;
	int64_t aligned_until_ns; /* on the rank's clock */
	size_t rows_loaded;
};

struct sweeper {
	struct launch *launch;
	const struct sweep_range *range;
	struct audience audience;
	bool matches;

	Reader *readers;
	struct track *tracks;
	struct clocks *clocks;
	struct meetings *meetings;
	struct meeting_round round;
	int64_t until_ns, step_ns;
	size_t rows_held;
};

static int64_t saturated(int64_t ns, int64_t change_ns)
{
	int64_t sum;

	return __builtin_add_overflow(ns, change_ns, &sum) ? ns : sum;
}

static int64_t aligned(const struct sweeper *sweeper, const struct track *track, int64_t ns)
{
	return clock_aligned(clocks_model(sweeper->clocks, track->rank),
			     CLAMP(ns, 0, INT64_MAX / 2));
}

static void start_track(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;
	struct track *track = &sweeper->tracks[item];
	int64_t from_ns = sweeper->range->from_ns;

	track->rank = sweeper->launch->ranks->pdata[item];
	track->last = &track->first;
	if (from_ns != INT64_MIN)
		from_ns = saturated(from_ns, clocks_model(sweeper->clocks, track->rank)->offset_ns -
						     MARGIN_NS);
	cursor_start(&track->cursor, &sweeper->readers[worker], track->rank->segments, from_ns);
	reader_rest(&sweeper->readers[worker]);
}

static void add_batch(struct sweeper *sweeper, struct track *track, struct batch *batch)
{
	if (!batch)
		return;
	clocks_sample(sweeper->clocks, batch);
	track->rows_loaded += batch->view.count;
	*track->last = batch;
	track->last = &batch->next;
	track->unjoined = track->unjoined ? track->unjoined : batch;
}

static void load_frame(struct sweeper *sweeper, struct track *track, Reader *reader)
{
	const struct nt_frame *frame = &track->cursor.found.frame;

	if (aligned(sweeper, track, frame->ceiling_ns) <
	    saturated(sweeper->range->from_ns, -MARGIN_NS))
		return;
	if (frame->table == NT_OPERATIONS && cursor_load(&track->cursor, reader))
		add_batch(
			sweeper, track,
			batch_decode(track->rank, reader->decoder, frame->rows, sweeper->meetings));
	else if (audience_wants(&sweeper->audience, frame->table) &&
		 cursor_load(&track->cursor, reader))
		traffic_take(&track->traffic, &sweeper->audience, track->rank,
			     clocks_model(sweeper->clocks, track->rank), frame,
			     nt_decode_rows(reader->decoder));
}

static void add_open_operations(struct sweeper *sweeper, struct track *track)
{
	GArray *open = track->rank->open_operations;

	for (unsigned done = 0; done < open->len; done += MANY_ROWS)
		add_batch(sweeper, track,
			  batch_of_rows(track->rank,
					&g_array_index(open, struct nt_operation, done),
					MIN(open->len - done, MANY_ROWS), sweeper->meetings));
}

static void load_track(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;
	struct track *track = &sweeper->tracks[item];
	Reader *reader = &sweeper->readers[worker];
	struct cursor *cursor = &track->cursor;

	track->rows_loaded = 0;
	while (!track->finished) {
		const struct nt_frame *frame = &cursor->found.frame;

		track->finished =
			cursor->at_end || aligned(sweeper, track, frame->floor_ns) >
						  saturated(sweeper->range->to_ns, MARGIN_NS);
		if (cursor->at_end)
			add_open_operations(sweeper, track);
		if (track->finished ||
		    aligned(sweeper, track, frame->ceiling_ns) > sweeper->until_ns)
			break;
		load_frame(sweeper, track, reader);
		cursor_advance(cursor, reader);
	}
	reader_rest(reader);
}

static void align_track(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;
	struct track *track = &sweeper->tracks[item];
	const struct clock_model *model = clocks_model(sweeper->clocks, track->rank);
	bool hurry = model->settled || sweeper->round.last || sweeper->rows_held > MOST_HELD_ROWS;
	int64_t overdue_ns = hurry ? INT64_MAX : sweeper->until_ns - CLOCK_WAIT_NS;

	traffic_release(&track->traffic, &sweeper->audience, track->rank, model, overdue_ns);
	for (struct batch *batch;
	     (batch = track->unjoined) && clock_aligned(model, batch->newest_ns) < overdue_ns;) {
		if (track->aligned_until_ns)
			batch->view.jump_ns =
				clock_aligned(model, track->aligned_until_ns) -
				clock_aligned(&track->aligned_by, track->aligned_until_ns);
		track->aligned_by = *model;
		track->aligned_until_ns = batch->newest_ns;
		batch_align(batch, model);
		batch->joined_step = sweeper->round.step;
		track->unjoined = batch->next;
	}
}

static void report_meeting(void *data, const struct stream *stream, const struct meeting *meeting)
{
	const struct sweeper *sweeper = data;
	const struct audience *audience = &sweeper->audience;

	if (meeting_time(meeting) < sweeper->range->from_ns ||
	    meeting_time(meeting) > sweeper->range->to_ns)
		return;
	for (const struct visitor *visitor = audience->visitors;
	     visitor < audience->visitors + audience->count; visitor++)
		if (visitor->meeting)
			visitor->meeting(visitor->data, stream, meeting);
}

static void convene(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;

	meetings_convene(sweeper->meetings, item, &sweeper->round);
}

static void match(struct sweeper *sweeper, Workers *workers)
{
	struct meeting_round *round = &sweeper->round;

	round->oldest_step_in_use = round->step;
	round->now_ns = sweeper->until_ns;
	for (struct track *track = sweeper->tracks;
	     track < sweeper->tracks + sweeper->launch->ranks->len; track++) {
		for (struct batch *batch = track->first; batch != track->unjoined;
		     batch = batch->next) {
			round->oldest_step_in_use =
				MIN(round->oldest_step_in_use, batch->joined_step);
			if (batch->joined_step == round->step)
				meetings_offer(sweeper->meetings, batch);
		}
		if (track->unjoined)
			round->now_ns = MIN(round->now_ns,
					    aligned(sweeper, track, track->unjoined->newest_ns));
	}
	workers_run(workers, sweeper->launch->comms->len, convene, sweeper);
}

static bool is_ready(const struct sweeper *sweeper, struct batch *batch)
{
	if (!sweeper->matches || sweeper->round.last ||
	    sweeper->round.now_ns - batch->newest_ns > MEETING_WAIT_NS)
		return true;
	for (size_t r = 0; r < batch->run_count; r++)
		if (!stream_run_is_final(&batch->runs[r]))
			return false;
	return true;
}

static void deliver_track(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;
	struct track *track = &sweeper->tracks[item];
	const struct audience *audience = &sweeper->audience;

	for (struct batch *batch;
	     (batch = track->first) != track->unjoined && is_ready(sweeper, batch);) {
		batch_trim(batch, sweeper->range->from_ns, sweeper->range->to_ns);
		for (const struct visitor *visitor = audience->visitors;
		     visitor < audience->visitors + audience->count; visitor++)
			if (visitor->operations && batch->view.count)
				visitor->operations(visitor->data, &batch->view);
		track->first = batch->next;
		batch_free(batch);
	}
	if (!track->first)
		track->last = &track->first;
	if (sweeper->round.last && track->cursor.at_end)
		traffic_deliver_open(audience, track->rank,
				     clocks_model(sweeper->clocks, track->rank), sweeper->meetings);
}

/* Where the next step must reach for anything to be read; INT64_MAX when all is read. */
static int64_t next_frame_ns(const struct sweeper *sweeper)
{
	int64_t next_ns = INT64_MAX;

	for (const struct track *track = sweeper->tracks;
	     track < sweeper->tracks + sweeper->launch->ranks->len; track++)
		if (!track->finished)
			next_ns = MIN(next_ns, aligned(sweeper, track,
						       track->cursor.found.frame.ceiling_ns));
	return next_ns;
}

/* An operation that stays in flight keeps its trace's floor down, but must not stop the sweep. */
static int64_t done_ns(struct sweeper *sweeper)
{
	int64_t done = sweeper->until_ns;

	sweeper->rows_held = 0;
	for (const struct track *track = sweeper->tracks;
	     track < sweeper->tracks + sweeper->launch->ranks->len; track++) {
		int64_t own_ns = track->finished ? INT64_MAX
						 : aligned(sweeper, track,
							   track->cursor.found.frame.floor_ns);

		own_ns = MAX(own_ns, sweeper->until_ns - MEETING_WAIT_NS);
		for (const struct batch *batch = track->first; batch; batch = batch->next) {
			int64_t oldest_ns =
				MAX(batch->oldest_ns, batch->newest_ns - MEETING_WAIT_NS);

			own_ns = MIN(own_ns, batch->joined_step
						     ? oldest_ns
						     : aligned(sweeper, track, oldest_ns));
			sweeper->rows_held += batch->view.count;
		}
		done = MIN(done, own_ns);
	}
	return done;
}

static void adapt_step(struct sweeper *sweeper)
{
	size_t ranks = sweeper->launch->ranks->len, rows = 0;

	for (size_t r = 0; r < ranks; r++)
		rows += sweeper->tracks[r].rows_loaded;
	if (rows > MANY_ROWS * ranks || rows > MOST_HELD_ROWS / 4)
		sweeper->step_ns = MAX(sweeper->step_ns / 2, SHORTEST_STEP_NS);
	else if (rows < FEW_ROWS * ranks && rows < MOST_HELD_ROWS / 16)
		sweeper->step_ns = MIN(sweeper->step_ns * 2, LONGEST_STEP_NS);
}

static bool end_step(struct sweeper *sweeper, unsigned jobs, GError **error)
{
	const struct audience *audience = &sweeper->audience;
	int64_t done = done_ns(sweeper);

	for (unsigned i = 0; i < jobs; i++) {
		if (sweeper->readers[i].error) {
			g_propagate_error(error, g_steal_pointer(&sweeper->readers[i].error));
			return false;
		}
	}
	for (const struct visitor *visitor = audience->visitors;
	     visitor < audience->visitors + audience->count; visitor++)
		if (visitor->step && !visitor->step(visitor->data, done, error))
			return false;
	return true;
}

static void report_progress(const struct sweeper *sweeper)
{
	const struct sweep_range *range = sweeper->range;
	double from_ns = MAX(range->from_ns, sweeper->launch->start_ns),
	       to_ns = MIN(range->to_ns, sweeper->launch->end_ns);

	if (range->progress && sweeper->until_ns < to_ns && from_ns < to_ns)
		range->progress((sweeper->until_ns - from_ns) / (to_ns - from_ns));
}

static bool run_steps(struct sweeper *sweeper, unsigned jobs, GError **error)
{
	g_autoptr(Workers) workers = workers_new(jobs);
	size_t ranks = sweeper->launch->ranks->len;
	bool unlimited = sweeper->range->from_ns == INT64_MIN && sweeper->range->to_ns == INT64_MAX;
	int64_t next_ns;

	workers_run(workers, ranks, start_track, sweeper);
	next_ns = next_frame_ns(sweeper);
	while (!sweeper->round.last) {
		sweeper->round.step++;
		sweeper->until_ns =
			MAX(sweeper->until_ns + sweeper->step_ns, MIN(next_ns, INT64_MAX / 2));
		workers_run(workers, ranks, load_track, sweeper);
		adapt_step(sweeper);
		clocks_update(sweeper->clocks, sweeper->until_ns);
		next_ns = next_frame_ns(sweeper);
		sweeper->round.last = next_ns == INT64_MAX;
		sweeper->round.saw_everything = sweeper->round.last && unlimited;
		workers_run(workers, ranks, align_track, sweeper);
		if (sweeper->matches)
			match(sweeper, workers);
		workers_run(workers, ranks, deliver_track, sweeper);
		if (!end_step(sweeper, jobs, error))
			return false;
		report_progress(sweeper);
	}
	return true;
}

static void clear_track(struct track *track)
{
	for (struct batch *batch = track->first, *next; batch; batch = next) {
		next = batch->next;
		batch_free(batch);
	}
	traffic_discard(track->traffic);
}

bool sweep(struct launch *launch, const struct sweep_range *range, const struct visitor *visitors,
	   size_t visitor_count, struct clock_report *clocks, GError **error)
{
	if (!launch->ranks->len)
		return true;

	unsigned jobs = CLAMP(range->jobs, 1, launch->ranks->len);
	struct sweeper sweeper = {
		.launch = launch,
		.range = range,
		.audience = { visitors, visitor_count, range },
		.readers = g_new(Reader, jobs),
		.tracks = g_new0(struct track, launch->ranks->len),
		.clocks = clocks_new(launch),
		.meetings = meetings_new(launch),
		.round = { .report = report_meeting, .data = &sweeper },
		.step_ns = SECOND_NS / 4,
	};
	bool done;

	for (size_t v = 0; v < visitor_count; v++)
		sweeper.matches |= visitors[v].meeting != NULL;
	for (unsigned i = 0; i < jobs; i++)
		reader_init(&sweeper.readers[i]);
	done = run_steps(&sweeper, jobs, error);
	if (range->progress)
		range->progress(1);
	if (clocks)
		clocks_report(sweeper.clocks, clocks);

	for (unsigned i = 0; i < jobs; i++)
		reader_clear(&sweeper.readers[i]);
	for (unsigned r = 0; r < launch->ranks->len; r++)
		clear_track(&sweeper.tracks[r]);
	meetings_free(sweeper.meetings);
	clocks_free(sweeper.clocks);
	g_free(sweeper.tracks);
	g_free(sweeper.readers);
	return done;
}
