#include "analyzer/run/track.h"

#include "analyzer/run/traffic.h"

/* A range is read with this much around it, for the other members of its first and last meetings.
 */
#define MARGIN_NS (3 * SECOND_NS / 2)

/* The longest that a batch waits for its clock to settle, and for it to be tied at all. A
 * pipeline's stages are first tied at the end of a step, and until then no wait between them is
 * known. */
#define SETTLING_NS (6 * SECOND_NS)
#define ADRIFT_NS (120 * SECOND_NS)

/* The longest that a batch waits for its meetings to fill. */
#define MEETING_WAIT_NS (4 * SECOND_NS)

enum { OPEN_ROWS_A_BATCH = 2048 };

static int64_t saturated(int64_t ns, int64_t change_ns)
{
	int64_t sum;

	return __builtin_add_overflow(ns, change_ns, &sum) ? ns : sum;
}

static const struct clock_model *model_of(const struct track *track)
{
	return clocks_model(track->course->clocks, track->rank);
}

static int64_t aligned(const struct track *track, int64_t ns)
{
	int64_t aligned_ns = clock_aligned(model_of(track), CLAMP(ns, 0, INT64_MAX / 2));

	/* A step jumps no further than this, and would creep towards a later time for ever. */
	return MIN(aligned_ns, INT64_MAX / 2);
}

void track_start(struct track *track, const struct course *course, struct rank *rank,
		 Reader *reader)
{
	int64_t from_ns = course->audience.range->from_ns;

	*track = (struct track){ course, rank };
	if (from_ns != INT64_MIN)
		from_ns = saturated(from_ns, model_of(track)->offset_ns - MARGIN_NS);
	cursor_start(&track->cursor, reader, rank->segments, from_ns);
	reader_rest(reader);
}

void track_clear(struct track *track)
{
	for (struct batch *batch = track->first, *next; batch; batch = next) {
		next = batch->next;
		batch_free(batch);
	}
	traffic_discard(track->traffic);
	cursor_close(&track->cursor);
}

static void add_batch(struct track *track, struct batch *batch)
{
	if (!batch)
		return;
	sightings_sample(track->course->sightings, batch);
	for (size_t s = 0; s < batch->view.shape_count && !track->has_gpu_times; s++)
		track->has_gpu_times = batch->shapes[s].gpu_timed;
	track->rows_loaded += batch->view.count;
	*(track->last ? &track->last->next : &track->first) = batch;
	track->last = batch;
	track->unjoined = track->unjoined ? track->unjoined : batch;
}

static void take_traffic(struct track *track, const struct nt_frame *frame, void *rows)
{
	const struct clock_model *model = model_of(track);

	if (!track->traffic &&
	    (model->settled || (track->course->holds_too_much && !model->adrift)))
		traffic_deliver(&track->course->audience, track->rank, model, frame->table, rows,
				frame->rows);
	else
		traffic_hold(&track->traffic, frame, rows);
}

static void load_frame(struct track *track, Reader *reader)
{
	const struct audience *audience = &track->course->audience;
	const struct nt_frame *frame = &track->cursor.found.frame;

	if (aligned(track, frame->ceiling_ns) < saturated(audience->range->from_ns, -MARGIN_NS))
		return;
	/* Only what was in flight keeps a heartbeat's floor down. */
	if (frame->table == NT_HEARTBEATS && track->unjoined)
		track->last->view.later_from_ns = CLAMP(frame->floor_ns, 0, track->last->newest_ns);
	if (frame->table == NT_OPERATIONS && cursor_load(&track->cursor, reader))
		add_batch(track, batch_decode(track->rank, reader->decoder, frame->rows,
					      track->course->meetings));
	else if (audience_wants(audience, frame->table) && cursor_load(&track->cursor, reader))
		take_traffic(track, frame, nt_decode_rows(reader->decoder));
}

static void add_open_operations(struct track *track)
{
	GArray *open = track->rank->open_operations;

	for (unsigned done = 0; done < open->len; done += OPEN_ROWS_A_BATCH)
		add_batch(track, batch_of_rows(track->rank,
					       &g_array_index(open, struct nt_operation, done),
					       MIN(open->len - done, OPEN_ROWS_A_BATCH),
					       track->course->meetings));
}

void track_load(struct track *track, Reader *reader)
{
	struct cursor *cursor = &track->cursor;
	int64_t last_ns = saturated(track->course->audience.range->to_ns, MARGIN_NS);

	track->rows_loaded = 0;
	while (!track->finished) {
		const struct nt_frame *frame = &cursor->found.frame;

		track->finished = cursor->at_end || aligned(track, frame->floor_ns) > last_ns;
		if (cursor->at_end)
			add_open_operations(track);
		if (track->finished || aligned(track, frame->ceiling_ns) > track->course->until_ns)
			break;
		load_frame(track, reader);
		cursor_advance(cursor, reader);
	}
	reader_rest(reader);
}

/* What is older than this is aligned now, with the model as it is. */
static int64_t overdue_ns(const struct track *track)
{
	const struct course *course = track->course;
	const struct clock_model *model = model_of(track);

	if (model->settled || course->round.last || course->holds_too_much)
		return INT64_MAX;
	return course->until_ns - (model->adrift && track->has_gpu_times ? ADRIFT_NS : SETTLING_NS);
}

void track_align(struct track *track)
{
	const struct clock_model *model = model_of(track);
	int64_t before_ns = overdue_ns(track);

	traffic_release(&track->traffic, &track->course->audience, track->rank, model, before_ns);
	for (struct batch *batch;
	     (batch = track->unjoined) && clock_aligned(model, batch->newest_ns) < before_ns;) {
		if (track->aligned_until_ns)
			batch->view.jump_ns =
				clock_aligned(model, track->aligned_until_ns) -
				clock_aligned(&track->aligned_by, track->aligned_until_ns);
		track->aligned_by = *model;
		track->aligned_until_ns = batch->newest_ns;
		batch_align(batch, model);
		batch->joined_step = track->course->round.step;
		track->unjoined = batch->next;
	}
}

int64_t track_offer(const struct track *track)
{
	const struct course *course = track->course;

	for (struct batch *batch = track->first; batch != track->unjoined; batch = batch->next)
		if (batch->joined_step == course->round.step)
			meetings_offer(course->meetings, batch);
	return track->unjoined ? aligned(track, track->unjoined->newest_ns) : INT64_MAX;
}

static size_t ready_rows(const struct course *course, const struct batch *batch)
{
	if (!course->matches || course->round.last ||
	    course->round.now_ns - batch->newest_ns > MEETING_WAIT_NS)
		return batch->view.count;
	return meetings_final_rows(batch);
}

/* Ranks cut their blocks at different rows, so a batch's last few often wait for the peers' next
 * blocks. The others go ahead, which halves the memory and finds them still in the cache. */
static bool deliver_first(struct track *track)
{
	const struct audience *audience = &track->course->audience;
	struct batch *batch = track->first;
	size_t ready = ready_rows(track->course, batch);

	if (2 * ready < batch->view.count)
		return false;
	if (ready < batch->view.count)
		batch_split(batch, ready);
	batch_trim(batch, audience->range->from_ns, audience->range->to_ns);
	for (const struct visitor *visitor = audience->visitors;
	     visitor < audience->visitors + audience->count; visitor++)
		if (visitor->operations && batch->view.count)
			visitor->operations(visitor->data, &batch->view);
	track->first = batch->next;
	track->last = track->last == batch ? batch->next : track->last;
	batch_free(batch);
	return true;
}

void track_deliver(struct track *track)
{
	const struct course *course = track->course;

	while (track->first != track->unjoined && deliver_first(track))
		continue;
	for (struct batch *batch = track->first; course->matches && batch != track->unjoined;
	     batch = batch->next)
		meetings_keep(batch, course->round.step + 1);

	if (course->round.last && track->cursor.at_end)
		traffic_deliver_open(&course->audience, track->rank, model_of(track),
				     course->meetings);
}

int64_t track_next_ns(const struct track *track)
{
	return track->finished ? INT64_MAX : aligned(track, track->cursor.found.frame.ceiling_ns);
}

/* An operation that stays in flight keeps its trace's floor down, but must not stop the sweep. */
int64_t track_done_ns(const struct track *track)
{
	int64_t done_ns =
		track->finished ? INT64_MAX : aligned(track, track->cursor.found.frame.floor_ns);

	done_ns = MAX(done_ns, track->course->until_ns - MEETING_WAIT_NS);
	for (const struct batch *batch = track->first; batch; batch = batch->next) {
		int64_t oldest_ns = MAX(batch->oldest_ns, batch->newest_ns - MEETING_WAIT_NS);

		oldest_ns = batch->joined_step ? oldest_ns : aligned(track, oldest_ns);
		done_ns = MIN(done_ns, oldest_ns);
	}
	return done_ns;
}

size_t track_held_bytes(const struct track *track)
{
	size_t bytes = traffic_size(track->traffic);

	for (const struct batch *batch = track->unjoined; batch; batch = batch->next)
		bytes += batch->size;
	return bytes;
}
