#include "analyzer/run/meetings.h"

#include "analyzer/run/keys.h"
#include "analyzer/run/pages.h"

enum { CROWDED_PAGES = 256 };

/* Members' rows reach the sweep within about a flush of each other. */
#define STRAGGLING_NS (3 * SECOND_NS)
#define PATIENCE_NS (300 * SECOND_NS)

struct matched_stream {
	struct stream stream;
	unsigned expected;
	GPtrArray *pages;
	uint64_t next_seq; /* everything below it is closed */
	bool awake;
	uint64_t newest_complete; /* + 1 */
	uint64_t stuck_from, stuck_below;
};

struct matched_comm {
	GMutex lock;
	GHashTable *streams;
	GPtrArray *awake; /* the streams that have had rows, by key */
	bool awake_grew;
	GPtrArray *offers; /* struct stream_run */
	GArray *drafts;	   /* on their way out, and then everybody's */
	struct shelf shelf;
	bool is_home;
	int64_t all_from_ns, all_until_ns; /* the time that every member's trace covers */
};

struct draft {
	unsigned comm;
	uint64_t stream;
	struct seat seat;
};

struct meetings {
	const Division *division;
	struct matched_comm **comms; /* NULL for those with no member here */
	const struct meeting_round *round;
	const struct audience *audience;
};

static void stream_free(void *data)
{
	struct matched_stream *stream = data;

	g_ptr_array_set_free_func(stream->pages, g_free);
	g_ptr_array_unref(stream->pages);
	g_free(stream);
}

static struct matched_comm *matched_comm_new(const Division *division, const struct comm *comm)
{
	struct matched_comm *matched = g_new(struct matched_comm, 1);

	*matched = (struct matched_comm){
		.streams = g_hash_table_new_full(hash_of_key, g_int64_equal, NULL, stream_free),
		.awake = g_ptr_array_new(),
		.offers = g_ptr_array_new(),
		.drafts = g_array_new(FALSE, FALSE, sizeof(struct draft)),
		.shelf = { g_ptr_array_new_with_free_func(g_free),
			   division_splits(division, comm) },
		.is_home = division_home(division, comm) == division->team->self,
		.all_until_ns = INT64_MAX,
	};
	g_mutex_init(&matched->lock);
	for (int m = 0; m < comm->size; m++) {
		const struct rank *member = comm->members[m];

		if (member && member->lacks_start)
			matched->all_from_ns = MAX(matched->all_from_ns, member->start_ns);
		if (member && member->last.ending == NT_STILL_RUNNING)
			matched->all_until_ns = MIN(matched->all_until_ns, member->end_ns);
	}
	return matched;
}

static const struct comm *own_comm(const struct meetings *meetings, size_t item)
{
	return meetings->division->comms->pdata[item];
}

struct meetings *meetings_new(const Division *division)
{
	struct meetings *meetings = g_new0(struct meetings, 1);

	meetings->division = division;
	meetings->comms = g_new0(struct matched_comm *, division->launch->comms->len);
	for (unsigned c = 0; c < division->comms->len; c++)
		meetings->comms[own_comm(meetings, c)->index] =
			matched_comm_new(division, own_comm(meetings, c));
	return meetings;
}

void meetings_free(struct meetings *meetings)
{
	for (unsigned c = 0; c < meetings->division->comms->len; c++) {
		struct matched_comm *matched = meetings->comms[own_comm(meetings, c)->index];

		g_hash_table_unref(matched->streams);
		g_ptr_array_unref(matched->awake);
		g_ptr_array_unref(matched->offers);
		g_array_unref(matched->drafts);
		g_ptr_array_unref(matched->shelf.spare);
		g_mutex_clear(&matched->lock);
		g_free(matched);
	}
	g_free(meetings->comms);
	g_free(meetings);
}

static uint64_t key_of(unsigned func, unsigned numbering, uint64_t source, uint64_t destination)
{
	return source << 40 | destination << 16 | func << 8 | numbering;
}

static struct stream stream_of_key(const struct comm *comm, uint64_t key)
{
	return (struct stream){ comm, key, key >> 8, key, key >> 40, key >> 16 & 0xffffff };
}

static struct matched_stream *find_stream(struct matched_comm *matched, const struct comm *comm,
					  uint64_t key)
{
	struct matched_stream *stream = g_hash_table_lookup(matched->streams, &key);

	if (stream)
		return stream;
	stream = g_new(struct matched_stream, 1);
	*stream = (struct matched_stream){ stream_of_key(comm, key), comm->present,
					   g_ptr_array_new() };
	if (stream->stream.func == NT_SEND)
		stream->expected = (comm->members[stream->stream.source] != NULL) +
				   (comm->members[stream->stream.destination] != NULL);
	g_hash_table_insert(matched->streams, &stream->stream.key, stream);
	return stream;
}

struct stream *meetings_stream(struct meetings *meetings, const struct op_shape *shape)
{
	const struct nt_operation *keys = &shape->keys;
	struct matched_comm *matched = meetings->comms[shape->comm->index];
	uint64_t key = key_of(keys->func, keys->numbering, 0, 0);
	struct matched_stream *stream;

	if (nt_is_p2p(keys->func) && (keys->peer < 0 || keys->peer >= shape->comm->size))
		return NULL;
	if (keys->func == NT_SEND)
		key = key_of(NT_SEND, keys->numbering, shape->comm_rank, keys->peer);
	else if (nt_is_p2p(keys->func))
		key = key_of(NT_SEND, keys->numbering, keys->peer, shape->comm_rank);
	g_mutex_lock(&matched->lock);
	stream = find_stream(matched, shape->comm, key);
	g_mutex_unlock(&matched->lock);
	return &stream->stream;
}

void meetings_offer(struct meetings *meetings, struct batch *batch)
{
	batch->view.meeting = (const struct meeting *const *)batch->meeting;
	for (struct stream_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
		if (run->stream)
			g_ptr_array_add(meetings->comms[run->stream->comm->index]->offers, run);
		for (unsigned i = run->begin; !run->stream && i < run->end; i++)
			batch->meeting[batch->order[i]] = NULL;
	}
}

static void wake(struct matched_comm *matched, struct matched_stream *stream)
{
	if (stream->awake)
		return;
	g_ptr_array_add(matched->awake, stream);
	stream->awake = matched->awake_grew = true;
}

/* Only a faulty trace has more members than expected. Those of the same step are all let in, since
 * which of them came first would depend on the processes. */
static inline bool is_shut(const struct seat *seat, unsigned step)
{
	return seat->meeting.complete && seat->complete_step != step;
}

static inline void count_arrivals(struct matched_stream *stream, struct seat *seat, unsigned step)
{
	if (seat->meeting.arrived < stream->expected)
		return;
	seat->meeting.complete = true;
	seat->complete_step = step;
	stream->newest_complete = MAX(stream->newest_complete, seat->meeting.seq + 1);
	seat_conclude(seat);
}

static void join_run(struct matched_comm *matched, struct stream_run *run, unsigned step)
{
	struct matched_stream *stream = (struct matched_stream *)run->stream;
	bool sums_sizes = stream->stream.numbering == NT_BY_EXCHANGE,
	     drafting = matched->shelf.has_drafts;
	struct batch *batch = run->batch;
	uint64_t mark = clock_mark(batch);
	struct page *page = NULL;

	wake(matched, stream);
	for (unsigned i = run->begin; i < run->end; i++) {
		size_t row = batch->order[i];
		uint64_t seq = batch->seq[row];
		struct seat *seat;

		batch->meeting[row] = NULL;
		if (G_UNLIKELY(seq < stream->next_seq))
			continue;
		if (!page || page->number != seq / PAGE_SEATS)
			page = pages_get(stream->pages, seq, &matched->shelf);
		seat = &page->seats[seq % PAGE_SEATS];
		if (G_UNLIKELY(is_shut(seat, step)))
			continue;
		batch->meeting[row] = &seat->meeting;
		seat_join(drafting ? seat + PAGE_SEATS : seat, batch, row, mark, sums_sizes);
		if (drafting)
			page->drafted_step = step;
		else
			count_arrivals(stream, seat, step);
	}
}

size_t meetings_final_rows(const struct batch *batch)
{
	size_t row = 0;

	for (; row < batch->view.count; row++) {
		const struct matched_stream *stream =
			(const struct matched_stream *)batch->shapes[batch->shape[row]].stream;

		if (batch->meeting[row] && batch->seq[row] >= stream->next_seq &&
		    !batch->meeting[row]->complete)
			break;
	}
	return row;
}

void meetings_keep(const struct batch *batch, unsigned step)
{
	for (size_t row = 0; row < batch->view.count; row++)
		if (batch->meeting[row])
			page_keep(page_of((struct seat *)batch->meeting[row], batch->seq[row]),
				  step);
}

static unsigned open_pages(const struct matched_stream *stream)
{
	return stream->pages->len - pages_index(stream->pages, stream->next_seq);
}

static bool can_close(const struct matched_comm *matched, const struct matched_stream *stream,
		      const struct seat *seat, const struct meeting_round *round)
{
	int64_t time_ns = seat_time(seat), age_ns = round->now_ns - time_ns;

	if (round->last || (seat->meeting.complete && seat->meeting.seq == stream->next_seq))
		return true;
	if (age_ns < STRAGGLING_NS)
		return false;
	return seat->meeting.seq < stream->newest_complete ||
	       time_ns < matched->all_from_ns - STRAGGLING_NS ||
	       time_ns - STRAGGLING_NS > matched->all_until_ns ||
	       (age_ns > PATIENCE_NS && open_pages(stream) > CROWDED_PAGES);
}

/* A collective that a member never issued, though its trace is whole and goes on, has not happened.
 */
static bool was_skipped(const struct matched_comm *matched, const struct stream *stream,
			const struct seat *seat)
{
	const struct comm *comm = stream->comm;
	bool needs_everyone = stream->numbering == NT_BY_EXCHANGE ||
			      (stream->numbering == NT_BY_NCCL && seat->meeting.barrier);

	if (!needs_everyone || seat_time(seat) > matched->all_until_ns - 2 * SECOND_NS)
		return false;
	for (int m = 0; m < comm->size; m++)
		if (comm->members[m] && !rank_lists_everything(comm->members[m]))
			return false;
	return true;
}

static void report(const struct audience *audience, const struct stream *stream,
		   const struct seat *seat)
{
	if (seat_time(seat) < audience->range->from_ns || seat_time(seat) > audience->range->to_ns)
		return;
	for (const struct visitor *visitor = audience->visitors;
	     visitor < audience->visitors + audience->count; visitor++)
		if (visitor->meeting)
			visitor->meeting(visitor->data, stream, &seat->meeting);
}

static bool close_page(const struct meetings *meetings, const struct matched_comm *matched,
		       struct matched_stream *stream, struct page *page)
{
	for (; page->next_seat < PAGE_SEATS; page->next_seat++) {
		struct seat *seat = &page->seats[page->next_seat];
		struct meeting *meeting = &seat->meeting;

		if (!meeting->arrived || meeting->seq < stream->next_seq)
			continue;
		if (!can_close(matched, stream, seat, meetings->round))
			break;
		if (!meeting->complete) {
			seat_conclude(seat);
			meeting->stuck |= meetings->round->saw_everything &&
					  was_skipped(matched, &stream->stream, seat);
		}
		if (G_UNLIKELY(meeting->stuck)) {
			stream->stuck_from =
				stream->stuck_below ? stream->stuck_from : meeting->seq;
			stream->stuck_below = meeting->seq + 1;
		}
		stream->next_seq = meeting->seq + 1;
		if (matched->is_home)
			report(meetings->audience, &stream->stream, seat);
	}
	bool passed = page->next_seat == PAGE_SEATS;

	/* Empty seats that were stepped over may still be taken. */
	page->next_seat =
		stream->next_seq / PAGE_SEATS == page->number ? stream->next_seq % PAGE_SEATS : 0;
	return passed;
}

static int by_key(const void *a, const void *b)
{
	return ORDER((*(struct stream *const *)a)->key, (*(struct stream *const *)b)->key);
}

static void close_streams(const struct meetings *meetings, struct matched_comm *matched)
{
	if (matched->awake_grew)
		g_ptr_array_sort(matched->awake, by_key);
	matched->awake_grew = false;
	for (unsigned s = 0; s < matched->awake->len; s++) {
		struct matched_stream *stream = matched->awake->pdata[s];
		unsigned i = pages_index(stream->pages, stream->next_seq);

		while (i < stream->pages->len &&
		       close_page(meetings, matched, stream, page_at(stream->pages, i)))
			i++;
	}
}

static void collect_drafts(struct matched_comm *matched, const struct matched_stream *stream,
			   unsigned step)
{
	for (unsigned i = pages_index(stream->pages, stream->next_seq); i < stream->pages->len;
	     i++) {
		struct page *page = page_at(stream->pages, i);

		for (unsigned s = PAGE_SEATS; page->drafted_step == step && s < 2 * PAGE_SEATS;
		     s++) {
			struct draft draft = { stream->stream.comm->index, stream->stream.key };

			if (!page->seats[s].meeting.arrived)
				continue;
			draft.seat = page->seats[s];
			page->seats[s].meeting.arrived = 0;
			g_array_append_val(matched->drafts, draft);
		}
	}
}

static void join_comm(void *data, size_t item, unsigned worker)
{
	const struct meetings *meetings = data;
	struct matched_comm *matched = meetings->comms[own_comm(meetings, item)->index];

	for (unsigned s = 0; s < matched->awake->len; s++) {
		struct matched_stream *stream = matched->awake->pdata[s];

		pages_release(stream->pages, stream->next_seq, meetings->round->step,
			      &matched->shelf);
	}
	for (unsigned i = 0; i < matched->offers->len; i++)
		join_run(matched, matched->offers->pdata[i], meetings->round->step);
	g_ptr_array_set_size(matched->offers, 0);
	if (!matched->shelf.has_drafts)
		close_streams(meetings, matched);
	for (unsigned s = 0; matched->shelf.has_drafts && s < matched->awake->len; s++)
		collect_drafts(matched, matched->awake->pdata[s], meetings->round->step);
}

/* A message concerns only its two ends and the communicator's home. */
static bool concerns(const Division *division, const struct stream *stream, unsigned process)
{
	const struct rank *sender = stream->comm->members[stream->source],
			  *receiver = stream->comm->members[stream->destination];

	return stream->func != NT_SEND || process == division_home(division, stream->comm) ||
	       (sender && process == division_owner(division, sender)) ||
	       (receiver && process == division_owner(division, receiver));
}

static void post_drafts(const Division *division, const struct comm *comm, GArray *drafts,
			Parcel *parcels)
{
	const GArray *processes = division->processes[comm->index];

	for (unsigned d = 0; d < drafts->len; d++) {
		const struct draft *draft = &g_array_index(drafts, struct draft, d);
		struct stream stream = stream_of_key(comm, draft->stream);

		for (unsigned i = 0; i < processes->len; i++)
			if (concerns(division, &stream, g_array_index(processes, unsigned, i)))
				parcel_put(&parcels[g_array_index(processes, unsigned, i)], draft,
					   sizeof(*draft));
	}
	g_array_set_size(drafts, 0);
}

static void exchange_drafts(struct meetings *meetings)
{
	const Division *division = meetings->division;
	g_autofree Parcel *parcels = g_new0(Parcel, division->team->size);

	for (unsigned c = 0; c < division->comms->len; c++)
		post_drafts(division, own_comm(meetings, c),
			    meetings->comms[own_comm(meetings, c)->index]->drafts, parcels);

	g_auto(Parcel) received = team_exchange(division->team, parcels);

	for (struct draft draft; parcel_has_more(&received);) {
		CARRY(&received, draft);
		g_array_append_val(meetings->comms[draft.comm]->drafts, draft);
	}
}

static void merge_comm(void *data, size_t item, unsigned worker)
{
	const struct meetings *meetings = data;
	const struct comm *comm = own_comm(meetings, item);
	struct matched_comm *matched = meetings->comms[comm->index];
	unsigned step = meetings->round->step;
	struct matched_stream *stream = NULL;

	for (unsigned d = 0; d < matched->drafts->len; d++) {
		const struct draft *draft = &g_array_index(matched->drafts, struct draft, d);
		uint64_t seq = draft->seat.meeting.seq;
		struct page *page;

		if (!stream || stream->stream.key != draft->stream)
			stream = find_stream(matched, comm, draft->stream);
		wake(matched, stream);
		page = pages_get(stream->pages, seq, &matched->shelf);

		seat_merge(&page->seats[seq % PAGE_SEATS], &draft->seat,
			   stream->stream.numbering == NT_BY_EXCHANGE);
		count_arrivals(stream, &page->seats[seq % PAGE_SEATS], step);
	}
	g_array_set_size(matched->drafts, 0);
	if (matched->shelf.has_drafts)
		close_streams(meetings, matched);
}

void meetings_convene(struct meetings *meetings, Workers *workers,
		      const struct meeting_round *round, const struct audience *audience)
{
	meetings->round = round;
	meetings->audience = audience;
	workers_run(workers, meetings->division->comms->len, join_comm, meetings);
	if (meetings->division->team->size == 1)
		return;
	exchange_drafts(meetings);
	workers_run(workers, meetings->division->comms->len, merge_comm, meetings);
}

bool meetings_exchange_is_stuck(struct meetings *meetings, const struct comm *comm, uint64_t seq)
{
	uint64_t key = key_of(NT_ALL_TO_ALL, NT_BY_EXCHANGE, 0, 0);
	const struct matched_stream *stream =
		g_hash_table_lookup(meetings->comms[comm->index]->streams, &key);
	return stream && seq >= stream->stuck_from && seq < stream->stuck_below;
}
