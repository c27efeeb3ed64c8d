/* What matching keeps for one communicator: its streams, and their meetings. */
#ifndef ANALYZER_MATCHED_H
#define ANALYZER_MATCHED_H

#include "analyzer/run/division.h"
#include "analyzer/run/pages.h"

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
	GArray *drafts;	   /* struct draft: on their way out, and then everybody's */
	struct shelf shelf;
	bool is_home;
	int64_t all_from_ns, all_until_ns; /* the time that every member's trace covers */
};

/* A meeting as far as one process has seen it in this step. */
struct draft {
	unsigned comm;
	uint64_t stream;
	struct seat seat;
};

struct matched_comm *matched_comm_new(const Division *division, const struct comm *comm);
void matched_comm_free(struct matched_comm *matched);

/* Adds it if it is new. */
struct matched_stream *matched_stream_of(struct matched_comm *matched, const struct comm *comm,
					 uint64_t key);

static inline uint64_t stream_key(unsigned func, unsigned numbering, uint64_t source,
				  uint64_t destination)
{
	return source << 40 | destination << 16 | func << 8 | numbering;
}

static inline struct stream stream_of_key(const struct comm *comm, uint64_t key)
{
	return (struct stream){ comm, key, key >> 8, key, key >> 40, key >> 16 & 0xffffff };
}

static inline void matched_wake(struct matched_comm *matched, struct matched_stream *stream)
{
	if (stream->awake)
		return;
	g_ptr_array_add(matched->awake, stream);
	stream->awake = matched->awake_grew = true;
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

#endif
