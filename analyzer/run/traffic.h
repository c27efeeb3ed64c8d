/* The tables of a sweep that need no matching: aligns their rows and hands them to the visitors. */
#ifndef ANALYZER_TRAFFIC_H
#define ANALYZER_TRAFFIC_H

#include "analyzer/run/audience.h"
#include "analyzer/run/batch.h"

/* A rank's blocks that wait for its clock to be tied; NULL when there are none. */
struct traffic;

bool audience_wants(const struct audience *audience, unsigned table);

/* It may change the rows. */
void traffic_deliver(const struct audience *audience, const struct rank *rank,
		     const struct clock_model *model, unsigned table, void *rows, size_t count);

void traffic_hold(struct traffic **held, const struct nt_frame *frame, const void *rows);

/* Delivers the blocks that ended before `before_ns`. */
void traffic_release(struct traffic **held, const struct audience *audience,
		     const struct rank *rank, const struct clock_model *model, int64_t before_ns);
size_t traffic_size(const struct traffic *held);
void traffic_discard(struct traffic *held);

/* The transfers and messages that were in flight at the end. */
void traffic_deliver_open(const struct audience *audience, const struct rank *rank,
			  const struct clock_model *model, struct meetings *meetings);

#endif
