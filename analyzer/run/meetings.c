#include "analyzer/run/meetings.h"

#include <string.h>

enum { PAGE_SEATS = 16, CROWDED_PAGES = 256 };

/* Members' rows reach the sweep within about a flush of each other. */
#define STRAGGLING_NS (3 * SECOND_NS)
#define PATIENCE_NS (300 * SECOND_NS)

/* A GPU's clock is tied to its host's to about the time that the proxy takes to notice a stamp. */
#define SAME_HOST_ERROR_NS 5000

struct seat {
	struct meeting meeting;
	uint64_t last_mark; /* of the last shape and clock joined */
	int64_t untimed_end_ns, open_until_ns;
	uint32_t clock, root;
	bool several_clocks;
};

struct page {
	uint64_t number;
	unsigned used_step;
	unsigned next_seat; /* the first that is not closed */
	struct seat seats[PAGE_SEATS];
};

struct matched_stream {
	struct stream stream;
	uint64_t key;
	unsigned expected;
	GPtrArray *pages;  /* by number */
	uint64_t next_seq; /* everything below it is closed */
	bool awake;
	uint64_t newest_complete; /* + 1 */
};

struct matched_comm {
	GMutex lock;
	GHashTable *streams;
	GPtrArray *awake;  /* the streams that have pages */
	GPtrArray *offers; /* struct stream_run */
	GPtrArray *spare_pages;
	int64_t all_from_ns, all_until_ns; /* the time that every member's trace covers */
};

struct meetings {
	const struct launch *launch;
	struct matched_comm *comms;
	unsigned streams;
};

static void stream_free(void *data)
{
	struct matched_stream *stream = data;

	g_ptr_array_set_free_func(stream->pages, g_free);
	g_ptr_array_unref(stream->pages);
	g_free(stream);
}

struct meetings *meetings_new(const struct launch *launch)
{
	struct meetings *meetings = g_new0(struct meetings, 1);

	meetings->launch = launch;
	meetings->comms = g_new0(struct matched_comm, launch->comms->len);
	for (unsigned c = 0; c < launch->comms->len; c++) {
		const struct comm *comm = launch->comms->pdata[c];
		struct matched_comm *matched = &meetings->comms[c];

		matched->streams =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stream_free);
		matched->awake = g_ptr_array_new();
		matched->offers = g_ptr_array_new();
		matched->spare_pages = g_ptr_array_new_with_free_func(g_free);
		matched->all_until_ns = INT64_MAX;
		for (int m = 0; m < comm->size; m++) {
			const struct rank *member = comm->members[m];

			if (member && member->lacks_start)
				matched->all_from_ns = MAX(matched->all_from_ns, member->start_ns);
			if (member && member->last.ending == NT_STILL_RUNNING)
				matched->all_until_ns = MIN(matched->all_until_ns, member->end_ns);
		}
	}
	return meetings;
}

void meetings_free(struct meetings *meetings)
{
	for (unsigned c = 0; c < meetings->launch->comms->len; c++) {
		struct matched_comm *matched = &meetings->comms[c];

		g_hash_table_unref(matched->streams);
		g_ptr_array_unref(matched->awake);
		g_ptr_array_unref(matched->offers);
		g_ptr_array_unref(matched->spare_pages);
		g_mutex_clear(&matched->lock);
	}
	g_free(meetings->comms);
	g_free(meetings);
}

/* GLib hashes only the low half of a key, so that half gets all the entropy. */
static uint64_t key_of(const struct stream *stream)
{
	uint64_t key = (((uint64_t)stream->source << 20 | stream->destination) << 8 | stream->func)
			       << 8 |
		       stream->numbering;

	return key ^ key >> 32;
}

struct stream *meetings_stream(struct meetings *meetings, const struct op_shape *shape)
{
	const struct comm *comm = shape->comm;
	struct stream wanted = { .comm = comm,
				 .func = shape->keys.func,
				 .numbering = shape->keys.numbering };
	struct matched_comm *matched = &meetings->comms[comm->index];
	struct matched_stream *stream;
	unsigned expected = comm->present;
	uint64_t key;

	if (nt_is_p2p(wanted.func)) {
		int peer = shape->keys.peer;

		if (peer < 0 || peer >= comm->size)
			return NULL;
		wanted.source = wanted.func == NT_SEND ? shape->comm_rank : peer;
		wanted.destination = wanted.func == NT_SEND ? peer : shape->comm_rank;
		wanted.func = NT_SEND;
		expected = 1 + (comm->members[peer] != NULL);
	}
	key = key_of(&wanted);
	g_mutex_lock(&matched->lock);
	stream = g_hash_table_lookup(matched->streams, &key);
	if (!stream) {
		stream = g_new(struct matched_stream, 1);
		wanted.index = __atomic_fetch_add(&meetings->streams, 1, __ATOMIC_RELAXED);
		*stream = (struct matched_stream){ wanted, key, expected, g_ptr_array_new() };
		g_hash_table_insert(matched->streams, &stream->key, stream);
	}
	g_mutex_unlock(&matched->lock);
	return &stream->stream;
}

void meetings_offer(struct meetings *meetings, struct batch *batch)
{
	batch->view.meeting = (const struct meeting *const *)batch->meeting;
	for (struct stream_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
		if (run->stream)
			g_ptr_array_add(meetings->comms[run->stream->comm->index].offers, run);
		for (unsigned i = run->begin; !run->stream && i < run->end; i++)
			batch->meeting[batch->order[i]] = NULL;
	}
}

static struct page *page_at(const struct matched_stream *stream, unsigned index)
{
	return stream->pages->pdata[index];
}

/* The index of the first page with that number or a higher one. */
static unsigned page_index(const struct matched_stream *stream, uint64_t number)
{
	unsigned low = 0, high = stream->pages->len;
	uint64_t dense = high ? number - page_at(stream, 0)->number : 0;

	if (dense < high && page_at(stream, dense)->number == number)
		return dense;
	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (page_at(stream, middle)->number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct page *page_for(struct matched_comm *matched, struct matched_stream *stream,
			     uint64_t number)
{
	unsigned index = page_index(stream, number);
	GPtrArray *spare = matched->spare_pages;
	struct page *page;

	if (index < stream->pages->len && page_at(stream, index)->number == number)
		return page_at(stream, index);
	page = spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1)
			  : g_new(struct page, 1);
	page->number = number;
	page->next_seat = 0;
	for (struct seat *seat = page->seats; seat < page->seats + PAGE_SEATS; seat++)
		seat->meeting.arrived = 0;
	g_ptr_array_insert(stream->pages, index, page);
	return page;
}

static inline void note_latest(struct latest *latest, int64_t ns, int comm_rank)
{
	bool later = ns > latest->ns || (ns == latest->ns && comm_rank < latest->comm_rank);

	latest->second_ns = MAX(latest->second_ns, MIN(ns, latest->ns));
	latest->comm_rank = later ? comm_rank : latest->comm_rank;
	latest->ns = MAX(latest->ns, ns);
}

static void take_seat(struct seat *seat, const struct batch *batch, const struct op_shape *shape,
		      uint64_t seq)
{
	*seat = (struct seat){
		.meeting = {
			.seq = seq,
			.aligned = true,
			.barrier = nt_is_barrier(shape->keys.func),
			.signature = shape->signature,
			.issue = { INT64_MIN, INT64_MIN },
			.start = { INT64_MIN, INT64_MIN },
			.first_start_ns = INT64_MAX,
			.last_end_ns = INT64_MIN,
			.shortest_ns = INT64_MAX,
		},
		.clock = batch->view.rank->clock_index,
		.root = batch->clock.root,
	};
}

/* What depends only on a row's shape and its batch's clock. Joining it twice changes nothing. */
static void join_shape(struct seat *seat, const struct batch *batch, const struct op_shape *shape,
		       bool sums_sizes)
{
	struct meeting *meeting = &seat->meeting;

	meeting->mismatched |= meeting->signature != shape->signature;
	meeting->size = sums_sizes ? meeting->size : MAX(meeting->size, shape->size);
	meeting->algo = MAX(meeting->algo, shape->keys.algo);
	meeting->proto = MAX(meeting->proto, shape->keys.proto);
	meeting->end_is_early |= shape->gpu_timed && shape->keys.timing == NT_GPU_END_EARLY;
	meeting->aligned &= seat->root == batch->clock.root;
	meeting->wait_bound_ns = MAX(meeting->wait_bound_ns, batch->clock.error_ns);
	seat->several_clocks |= seat->clock != batch->view.rank->clock_index;
	if (!shape->counted)
		seat->open_until_ns = shape->keys.flags & NT_ABANDONED
					      ? INT64_MAX
					      : MAX(seat->open_until_ns, batch->open_until_ns);
}

static inline void join_times(struct seat *seat, const struct op_shape *shape, int64_t issue_ns,
			      int64_t start_ns, int64_t end_ns)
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

static inline void join_row(struct seat *seat, const struct batch *batch, size_t row,
			    uint64_t clock_mark, bool sums_sizes)
{
	const struct op_shape *shape = &batch->shapes[batch->shape[row]];
	uint64_t mark = shape->mark ^ clock_mark;
	bool is_first = !seat->meeting.arrived;

	if (is_first)
		take_seat(seat, batch, shape, batch->seq[row]);
	if (is_first || mark != seat->last_mark || !shape->counted)
		join_shape(seat, batch, shape, sums_sizes);
	seat->last_mark = mark;
	seat->meeting.arrived++;
	if (sums_sizes)
		seat->meeting.size += batch->sent[row];
	join_times(seat, shape, batch->issue_ns[row], batch->start_ns[row], batch->end_ns[row]);
}

static inline int64_t finished_ns(const struct seat *seat)
{
	return MAX(seat->untimed_end_ns, seat->meeting.last_end_ns);
}

static inline void conclude(struct seat *seat)
{
	struct meeting *meeting = &seat->meeting;

	/* A killed job's last heartbeats are up to a second apart. */
	meeting->stuck = seat->open_until_ns && seat->open_until_ns - SECOND_NS > finished_ns(seat);
	meeting->wait_bound_ns =
		SAME_HOST_ERROR_NS + (seat->several_clocks ? 2 * meeting->wait_bound_ns : 0);
}

static void join_run(struct matched_comm *matched, struct stream_run *run, unsigned step)
{
	struct matched_stream *stream = (struct matched_stream *)run->stream;
	bool sums_sizes = stream->stream.numbering == NT_BY_EXCHANGE;
	struct batch *batch = run->batch;
	uint64_t clock_mark = (((uint64_t)batch->view.rank->clock_index << 32 | batch->clock.root) *
				       0x9e3779b97f4a7c15u +
			       batch->clock.error_ns) *
			      0xff51afd7ed558ccdu;
	uint64_t highest_seq = 0;
	struct page *page = NULL;

	if (!stream->awake)
		g_ptr_array_add(matched->awake, stream);
	stream->awake = true;
	for (unsigned i = run->begin; i < run->end; i++) {
		size_t row = batch->order[i];
		uint64_t seq = batch->seq[row];
		struct seat *seat;

		highest_seq = MAX(highest_seq, seq);
		batch->meeting[row] = NULL;
		if (G_UNLIKELY(seq < stream->next_seq))
			continue;
		if (!page || page->number != seq / PAGE_SEATS) {
			page = page_for(matched, stream, seq / PAGE_SEATS);
			page->used_step = step;
		}
		seat = &page->seats[seq % PAGE_SEATS];
		if (G_UNLIKELY(seat->meeting.arrived >= stream->expected))
			continue;
		join_row(seat, batch, row, clock_mark, sums_sizes);
		batch->meeting[row] = &seat->meeting;
		if (seat->meeting.arrived == stream->expected) {
			seat->meeting.complete = true;
			stream->newest_complete = MAX(stream->newest_complete, seq + 1);
			conclude(seat);
		}
	}
	run->highest_seq = highest_seq;
}

bool stream_run_is_final(const struct stream_run *run)
{
	const struct matched_stream *stream = (const struct matched_stream *)run->stream;

	if (!stream || run->highest_seq < stream->next_seq)
		return true;
	/* From the end, since the newest rows are the likeliest to be waiting. */
	for (unsigned i = run->end; i-- > run->begin;) {
		const struct meeting *meeting = run->batch->meeting[run->batch->order[i]];

		if (meeting && !meeting->complete && meeting->seq >= stream->next_seq)
			return false;
	}
	return true;
}

int64_t meeting_time(const struct meeting *meeting)
{
	return MAX(meeting->issue.ns, finished_ns((const struct seat *)meeting));
}

static bool can_close(const struct matched_comm *matched, const struct matched_stream *stream,
		      const struct meeting *meeting, const struct meeting_round *round)
{
	int64_t time_ns = meeting_time(meeting), age_ns = round->now_ns - time_ns;

	if (round->last || (meeting->complete && meeting->seq == stream->next_seq))
		return true;
	if (age_ns < STRAGGLING_NS)
		return false;
	return meeting->seq < stream->newest_complete ||
	       time_ns < matched->all_from_ns - STRAGGLING_NS ||
	       time_ns - STRAGGLING_NS > matched->all_until_ns ||
	       (age_ns > PATIENCE_NS && stream->pages->len > CROWDED_PAGES);
}

/* A collective that a member never issued, though its trace is whole and goes on, has not happened.
 */
static bool was_skipped(const struct matched_comm *matched, const struct matched_stream *stream,
			const struct meeting *meeting)
{
	const struct comm *comm = stream->stream.comm;
	bool needs_everyone = stream->stream.numbering == NT_BY_EXCHANGE ||
			      (stream->stream.numbering == NT_BY_NCCL && meeting->barrier);

	if (!needs_everyone || meeting_time(meeting) > matched->all_until_ns - 2 * SECOND_NS)
		return false;
	for (int m = 0; m < comm->size; m++)
		if (comm->members[m] && !rank_lists_everything(comm->members[m]))
			return false;
	return true;
}

static bool close_page(struct matched_comm *matched, struct matched_stream *stream,
		       struct page *page, const struct meeting_round *round)
{
	for (; page->next_seat < PAGE_SEATS; page->next_seat++) {
		struct seat *seat = &page->seats[page->next_seat];
		struct meeting *meeting = &seat->meeting;

		if (!meeting->arrived || meeting->seq < stream->next_seq)
			continue;
		if (!can_close(matched, stream, meeting, round))
			break;
		if (!meeting->complete) {
			conclude(seat);
			meeting->stuck |=
				round->saw_everything && was_skipped(matched, stream, meeting);
		}

		stream->next_seq = meeting->seq + 1;
		round->report(round->data, &stream->stream, meeting);
	}
	bool passed = page->next_seat == PAGE_SEATS;

	/* Empty seats that were stepped over may still be taken. */
	page->next_seat =
		stream->next_seq / PAGE_SEATS == page->number ? stream->next_seq % PAGE_SEATS : 0;
	return passed;
}

static void close_stream(struct matched_comm *matched, struct matched_stream *stream,
			 const struct meeting_round *round)
{
	unsigned done = 0;

	for (unsigned i = page_index(stream, stream->next_seq / PAGE_SEATS); i < stream->pages->len;
	     i++)
		if (!close_page(matched, stream, page_at(stream, i), round))
			break;
	for (; done < stream->pages->len && !round->last; done++) {
		struct page *page = page_at(stream, done);

		if (page->number >= stream->next_seq / PAGE_SEATS ||
		    page->used_step >= round->oldest_step_in_use)
			break;
		g_ptr_array_add(matched->spare_pages, page);
	}
	g_ptr_array_remove_range(stream->pages, 0, done);
}

static int by_key(const void *a, const void *b)
{
	uint64_t left = (*(struct matched_stream *const *)a)->key,
		 right = (*(struct matched_stream *const *)b)->key;

	return (left > right) - (left < right);
}

void meetings_convene(struct meetings *meetings, unsigned comm, const struct meeting_round *round)
{
	struct matched_comm *matched = &meetings->comms[comm];
	unsigned known = matched->awake->len;

	for (unsigned i = 0; i < matched->offers->len; i++)
		join_run(matched, matched->offers->pdata[i], round->step);
	g_ptr_array_set_size(matched->offers, 0);
	if (matched->awake->len != known)
		g_ptr_array_sort(matched->awake, by_key);
	for (unsigned i = 0; i < matched->awake->len; i++)
		close_stream(matched, matched->awake->pdata[i], round);
}

bool meetings_exchange_is_stuck(struct meetings *meetings, const struct comm *comm, uint64_t seq)
{
	uint64_t key =
		key_of(&(struct stream){ .func = NT_ALL_TO_ALL, .numbering = NT_BY_EXCHANGE });
	const struct matched_stream *stream =
		g_hash_table_lookup(meetings->comms[comm->index].streams, &key);
	unsigned index = stream ? page_index(stream, seq / PAGE_SEATS) : 0;
	const struct meeting *meeting;

	if (!stream || index == stream->pages->len ||
	    page_at(stream, index)->number != seq / PAGE_SEATS)
		return false;
	meeting = &page_at(stream, index)->seats[seq % PAGE_SEATS].meeting;
	return meeting->arrived && meeting->stuck;
}

int64_t meeting_transfer_ns(const struct meeting *meeting)
{
	if (!meeting_is_fully_timed(meeting))
		return meeting->complete && meeting->timed == 1 && meeting->arrived == 1
			       ? meeting->shortest_ns
			       : -1;
	if (meeting->aligned)
		return MAX(meeting->last_end_ns - meeting->start.ns,
			   meeting->barrier ? meeting->shortest_ns : 0);
	return meeting->barrier ? meeting->shortest_ns : -1;
}
