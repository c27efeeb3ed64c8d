#include "analyzer/run/drafts.h"

static void collect_stream(struct matched_comm *matched, const struct matched_stream *stream,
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

void drafts_collect(struct matched_comm *matched, unsigned step)
{
	for (unsigned s = 0; s < matched->awake->len; s++)
		collect_stream(matched, matched->awake->pdata[s], step);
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

void drafts_exchange(const Division *division, struct matched_comm **comms)
{
	g_autofree Parcel *parcels = g_new0(Parcel, division->team->size);

	for (unsigned c = 0; c < division->comms->len; c++) {
		const struct comm *comm = division->comms->pdata[c];

		post_drafts(division, comm, comms[comm->index]->drafts, parcels);
	}

	g_auto(Parcel) received = team_exchange(division->team, parcels);

	for (struct draft draft; parcel_has_more(&received);) {
		CARRY(&received, draft);
		g_array_append_val(comms[draft.comm]->drafts, draft);
	}
}

void drafts_merge(struct matched_comm *matched, const struct comm *comm, unsigned step)
{
	struct matched_stream *stream = NULL;

	for (unsigned d = 0; d < matched->drafts->len; d++) {
		const struct draft *draft = &g_array_index(matched->drafts, struct draft, d);
		uint64_t seq = draft->seat.meeting.seq;
		struct seat *seat;

		if (!stream || stream->stream.key != draft->stream)
			stream = matched_stream_of(matched, comm, draft->stream);
		matched_wake(matched, stream);
		seat = &pages_get(stream->pages, seq, &matched->shelf)->seats[seq % PAGE_SEATS];
		seat_merge(seat, &draft->seat, stream->stream.numbering == NT_BY_EXCHANGE);
		count_arrivals(stream, seat, step);
	}
	g_array_set_size(matched->drafts, 0);
}
