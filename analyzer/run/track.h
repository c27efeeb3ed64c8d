/* One rank's way through a sweep: its blocks are loaded, then aligned, then delivered. */
#ifndef ANALYZER_TRACK_H
#define ANALYZER_TRACK_H

#include "analyzer/run/clocks.h"
#include "analyzer/run/meetings.h"
#include "analyzer/run/reader.h"

/* What all the tracks of a sweep share. */
struct course {
	struct audience audience;
	bool matches;
	struct sightings *sightings;
	struct clocks *clocks;
	struct meetings *meetings;
	struct meeting_round round;
	int64_t until_ns;    /* how far this step reads */
	bool holds_too_much; /* it did once, so nothing waits for a better clock any more */
};

struct track {
	const struct course *course;
	struct rank *rank;
	struct cursor cursor;
	bool finished, has_gpu_times;
	struct batch *first, *last;
	struct batch *unjoined; /* the first that is not aligned yet */
	struct traffic *traffic;
	struct clock_model aligned_by;
	int64_t aligned_until_ns; /* on the rank's clock */
	size_t rows_loaded;	  /* in this step */
};

void track_start(struct track *track, const struct course *course, struct rank *rank,
		 Reader *reader);
void track_clear(struct track *track);

void track_load(struct track *track, Reader *reader);
void track_align(struct track *track);

/* Queues the batches just aligned. Returns the time up to which it has offered everything. */
int64_t track_offer(const struct track *track);

void track_deliver(struct track *track);

/* Where a step must reach for it to read anything; INT64_MAX when all is read. */
int64_t track_next_ns(const struct track *track);

/* All but a few late rows that ended before this have been delivered. */
int64_t track_done_ns(const struct track *track);

/* What waits for a better clock. */
size_t track_held_bytes(const struct track *track);

#endif
