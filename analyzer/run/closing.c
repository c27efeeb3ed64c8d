#include "analyzer/run/closing.h"

#include "analyzer/run/keys.h"

enum { CROWDED_PAGES = 256 };

/* Members' rows reach the sweep within about a flush of each other. */
#define STRAGGLING_NS (3 * SECOND_NS)
#define PATIENCE_NS (300 * SECOND_NS)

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

static bool close_page(const struct matched_comm *matched, struct matched_stream *stream,
		       struct page *page, const struct meeting_round *round,
		       const struct audience *audience)
{
	for (; page->next_seat < PAGE_SEATS; page->next_seat++) {
		struct seat *seat = &page->seats[page->next_seat];
		struct meeting *meeting = &seat->meeting;

		if (!meeting->arrived || meeting->seq < stream->next_seq)
			continue;
		if (!can_close(matched, stream, seat, round))
			break;
		if (!meeting->complete) {
			seat_conclude(seat);
			meeting->stuck |= round->saw_everything &&
					  was_skipped(matched, &stream->stream, seat);
		}
		if (G_UNLIKELY(meeting->stuck)) {
			stream->stuck_from =
				stream->stuck_below ? stream->stuck_from : meeting->seq;
			stream->stuck_below = meeting->seq + 1;
		}
		stream->next_seq = meeting->seq + 1;
		if (matched->is_home)
			report(audience, &stream->stream, seat);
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

void close_streams(struct matched_comm *matched, const struct meeting_round *round,
		   const struct audience *audience)
{
	if (matched->awake_grew)
		g_ptr_array_sort(matched->awake, by_key);
	matched->awake_grew = false;
	for (unsigned s = 0; s < matched->awake->len; s++) {
		struct matched_stream *stream = matched->awake->pdata[s];
		unsigned i = pages_index(stream->pages, stream->next_seq);

		while (i < stream->pages->len &&
		       close_page(matched, stream, page_at(stream->pages, i), round, audience))
			i++;
	}
}
