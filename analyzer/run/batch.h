/* A block of one rank's operations on its way through a sweep. */
#ifndef ANALYZER_BATCH_H
#define ANALYZER_BATCH_H

#include "analyzer/run/sweep.h"
#include "formats/trace/decode.h"

struct meetings;

/* A host's clock minus the aligned one: offset_ns at at_ns, changing by `drift`. */
struct clock_model {
	int64_t at_ns, offset_ns;
	double drift;
	unsigned root; /* clocks with the same root are tied to each other */
	int64_t error_ns;
	bool settled; /* it will not change much any more */
	bool adrift;  /* it is not tied, or loosely, to some clock that communicators connect it to
		       */
};

static inline int64_t clock_aligned(const struct clock_model *model, int64_t ns)
{
	return ns - model->offset_ns - (int64_t)(model->drift * (ns - model->at_ns));
}

/* A batch's rows of one stream: order[begin] to order[end - 1]. */
struct stream_run {
	struct stream *stream;
	struct batch *batch;
	unsigned begin, end;
};

struct batch {
	struct op_batch view;
	struct batch *next;
	size_t size; /* in bytes, with its columns */
	struct op_shape *shapes;
	uint16_t *shape, *order;
	uint64_t *id, *seq, *sent, *received;
	int64_t *issue_ns, *start_ns, *end_ns;
	struct meeting **meeting;
	struct stream_run *runs;
	size_t run_count;

	int64_t oldest_ns, newest_ns; /* of its rows' ends */
	int64_t open_until_ns;	      /* when its unfinished rows were last seen so */
	struct clock_model clock;
	unsigned joined_step; /* 0 until it is */
};

/* From the block in `decoder`, or from rows in flight. NULL if none is of a known communicator. */
struct batch *batch_decode(const struct rank *rank, struct nt_decoder *decoder, size_t rows,
			   struct meetings *meetings);
struct batch *batch_of_rows(const struct rank *rank, const struct nt_operation *rows, size_t count,
			    struct meetings *meetings);
void batch_free(struct batch *batch);

/* Moves the rows from `first` on to a new batch after it, which has no runs. */
void batch_split(struct batch *batch, size_t first);

void batch_align(struct batch *batch, const struct clock_model *model);

/* Drops the rows outside the range, after which the batch can only be delivered. */
void batch_trim(struct batch *batch, int64_t from_ns, int64_t to_ns);

#endif
