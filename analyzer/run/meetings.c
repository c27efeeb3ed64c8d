#include "analyzer/run/meetings.h"

#include "analyzer/run/closing.h"
#include "analyzer/run/drafts.h"

struct meetings {
	const Division *division;
	struct matched_comm **comms; /* NULL for those with no member here */
	const struct meeting_round *round;
	const struct audience *audience;
};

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
	for (unsigned c = 0; c < meetings->division->comms->len; c++)
		matched_comm_free(meetings->comms[own_comm(meetings, c)->index]);
	g_free(meetings->comms);
	g_free(meetings);
}

struct stream *meetings_stream(struct meetings *meetings, const struct op_shape *shape)
{
	const struct nt_operation *keys = &shape->keys;
	struct matched_comm *matched = meetings->comms[shape->comm->index];
	uint64_t key = stream_key(keys->func, keys->numbering, 0, 0);
	struct matched_stream *stream;

	if (nt_is_p2p(keys->func) && (keys->peer < 0 || keys->peer >= shape->comm->size))
		return NULL;
	if (keys->func == NT_SEND)
		key = stream_key(NT_SEND, keys->numbering, shape->comm_rank, keys->peer);
	else if (nt_is_p2p(keys->func))
		key = stream_key(NT_SEND, keys->numbering, keys->peer, shape->comm_rank);
	g_mutex_lock(&matched->lock);
	stream = matched_stream_of(matched, shape->comm, key);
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

/* Only a faulty trace has more members than expected. Those of the same step are all let in, since
 * which of them came first would depend on the processes. */
static inline bool is_shut(const struct seat *seat, unsigned step)
{
	return seat->meeting.complete && seat->complete_step != step;
}

static void join_run(struct matched_comm *matched, struct stream_run *run, unsigned step)
{
	struct matched_stream *stream = (struct matched_stream *)run->stream;
	bool sums_sizes = stream->stream.numbering == NT_BY_EXCHANGE,
	     drafting = matched->shelf.has_drafts;
	struct batch *batch = run->batch;
	uint64_t mark = clock_mark(batch);
	struct page *page = NULL;

	matched_wake(matched, stream);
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
	if (matched->shelf.has_drafts)
		drafts_collect(matched, meetings->round->step);
	else
		close_streams(matched, meetings->round, meetings->audience);
}

static void merge_comm(void *data, size_t item, unsigned worker)
{
	const struct meetings *meetings = data;
	const struct comm *comm = own_comm(meetings, item);
	struct matched_comm *matched = meetings->comms[comm->index];

	if (!matched->shelf.has_drafts)
		return;
	drafts_merge(matched, comm, meetings->round->step);
	close_streams(matched, meetings->round, meetings->audience);
}

void meetings_convene(struct meetings *meetings, Workers *workers,
		      const struct meeting_round *round, const struct audience *audience)
{
	meetings->round = round;
	meetings->audience = audience;
	workers_run(workers, meetings->division->comms->len, join_comm, meetings);
	if (meetings->division->team->size == 1)
		return;
	drafts_exchange(meetings->division, meetings->comms);
	workers_run(workers, meetings->division->comms->len, merge_comm, meetings);
}

bool meetings_exchange_is_stuck(struct meetings *meetings, const struct comm *comm, uint64_t seq)
{
	uint64_t key = stream_key(NT_ALL_TO_ALL, NT_BY_EXCHANGE, 0, 0);
	const struct matched_stream *stream =
		g_hash_table_lookup(meetings->comms[comm->index]->streams, &key);
	return stream && seq >= stream->stuck_from && seq < stream->stuck_below;
}
