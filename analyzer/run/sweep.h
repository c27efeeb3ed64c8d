/* Reads a launch once, from old to new, in steps of time: decodes each rank's blocks, aligns the
 * clocks, matches operations across ranks, and hands the result to visitors. Memory does not grow
 * with the run's length. Every time here is Unix nanoseconds on the launch's one aligned clock. */
#ifndef ANALYZER_SWEEP_H
#define ANALYZER_SWEEP_H

#include "analyzer/run/run.h"
#include "analyzer/team/parcel.h"

/* A row is in the range if it ended there or, where its end is not known, was issued there. */
struct sweep_range {
	int64_t from_ns, to_ns;		   /* INT64_MIN and INT64_MAX for no limit */
	unsigned jobs;			   /* threads */
	void (*progress)(double fraction); /* or NULL; 1 at the end, also after a failure */
};

/* Operations that are numbered together: one function of a communicator, or the messages from
 * one of its ranks to another. */
struct stream {
	const struct comm *comm;
	uint64_t key; /* unique in its communicator */
	uint8_t func; /* NT_SEND for messages */
	uint8_t numbering;
	int source, destination; /* ranks in the communicator, only for messages */
};

/* What the operations of one shape in a batch share. */
struct op_shape {
	struct nt_operation keys; /* only the key columns are set */
	const struct comm *comm;
	const struct stream *stream; /* NULL for a message whose peer is not known */
	int comm_rank;
	uint64_t bytes;	    /* count x element size; 0 for a folded all-to-all */
	uint64_t size;	    /* likewise, as nccl-tests counts it */
	uint64_t signature; /* equal on all the members of a collective that agree */
	uint64_t mark;	    /* equal where joining it to a meeting would add the same */
	bool counted;	    /* not known to be unfinished */
	bool gpu_timed;	    /* counted, and start_ns and end_ns come from the GPU */
};

/* The latest of some times, and the runner-up. */
struct latest {
	int64_t ns, second_ns; /* INT64_MIN where there is none */
	int comm_rank;
};

/* One collective, or one message, as all the ranks that took part saw it. */
struct meeting {
	/* What visitors read for every row comes first, in one cache line. */
	uint32_t arrived;    /* members that issued it */
	uint32_t counted;    /* of those, the ones not known to be unfinished */
	uint32_t timed;	     /* of those, the ones with GPU times */
	bool complete;	     /* every member that left a trace has arrived */
	bool aligned;	     /* its members' times are on one clock */
	bool end_is_early;   /* the ends are lower bounds */
	bool mismatched;     /* members disagree on the count, type or root */
	struct latest start; /* this and the next four: of the timed members */
	int64_t first_start_ns, last_end_ns;
	int64_t shortest_ns, longest_ns;
	struct latest issue; /* of all members */
	uint64_t seq;
	uint64_t size; /* as nccl-tests counts it; summed over the members of an all-to-all */
	int64_t wait_bound_ns; /* how far clock error can move a wait */
	bool stuck;	       /* a member was still in it well after the others had ended */
	bool barrier;
	uint8_t algo, proto;
};

/* A run of one rank's operations, as columns. */
struct op_batch {
	const struct rank *rank;
	size_t count, shape_count;
	const struct op_shape *shapes;
	const uint16_t *shape;
	const uint64_t *id, *seq;
	const int64_t *issue_ns;
	const int64_t *start_ns, *end_ns; /* both issue_ns where keys.timing is NT_UNTIMED */
	const uint64_t *sent, *received;  /* NULL unless it has a folded all-to-all */
	bool in_flight;			  /* these were open when the trace ends */
	int64_t jump_ns;       /* how far a better alignment has moved this rank's earlier times */
	int64_t later_from_ns; /* the rank's later rows should start after this; 0 if not known */
	/* For sweeps that match. NULL where the other members are out of reach. */
	const struct meeting *const *meeting;
};

/* Every callback may be NULL, and a table that no visitor wants is not decompressed. Callbacks
 * with a rank run on several threads, but for one rank in order and never at once; likewise
 * `meeting` for one communicator. `step` runs alone. Rows name communicators by the rank's own
 * index: see rank_membership(). What was in flight at the end comes last, with its status. */
struct visitor {
	void *data;
	void (*operations)(void *data, const struct op_batch *batch);
	void (*transfers)(void *data, const struct rank *rank, const struct nt_transfer *rows,
			  size_t count);
	void (*messages)(void *data, const struct rank *rank, const struct nt_messages *rows,
			 size_t count);
	void (*channels)(void *data, const struct rank *rank, const struct nt_channel *rows,
			 size_t count);
	/* Also those just before the range, which tell how things stood at its start. */
	void (*heartbeat)(void *data, const struct rank *rank, const struct nt_heartbeat *row);
	/* Once for each meeting, a stream's in order. Setting it makes the sweep match. */
	void (*meeting)(void *data, const struct stream *stream, const struct meeting *meeting);
	/* All but a few late rows that ended before `done_ns` have been handed over. Steps are
	 * about a second apart: closer where much happened, further where nothing happened. False
	 * stops the sweep. */
	bool (*step)(void *data, int64_t done_ns, GError **error);
	bool matches; /* wants its batches' meetings, though it has no `meeting` */

	/* Under --mpi, a sweep is spread over the processes if all its visitors have a kind. The
	 * others begin theirs with a copy of the plain bytes at `setup`, which lie in `data`. */
	const struct visitor_kind *kind;
	void *setup;
	size_t setup_size;
};

/* For a visitor without `step` whose `meeting` and `messages` keep what they learn by communicator,
 * and whose other callbacks keep it by rank. At the end, what each process has is carried to the
 * lead. A folder's meson.build lists NAME in `visitor_kinds` for a `NAME_kind`. */
struct visitor_kind {
	struct visitor (*begin)(const struct launch *launch);
	void (*free)(void *data);
	void (*carry_rank)(Parcel *parcel, void *data, const struct rank *rank); /* or NULL */
	void (*carry_comm)(Parcel *parcel, void *data, const struct comm *comm); /* or NULL */
};

/* Returns this process's pointer to it. It may be NULL. */
const struct comm *carry_comm(Parcel *parcel, const struct launch *launch, const struct comm *comm);

/* How each host's clock was aligned. */
struct clock_report {
	int64_t offset_ns; /* its clock minus the aligned one, at `at_ns` */
	double drift_ppm;
	double error_ns; /* typical; NaN if the collectives did not tie it to the others */
	int64_t at_ns;	 /* the last evidence, on its own clock */
};

/* For a time near the last evidence; further off, the drift may have been another. */
static inline int64_t clock_report_align(const struct clock_report *clock, int64_t ns)
{
	return ns - clock->offset_ns - (int64_t)(clock->drift_ppm * 1e-6 * (ns - clock->at_ns));
}

/* Damage adds to the run's warnings. `clocks` may be NULL, or has room for launch->clocks. */
bool sweep(struct launch *launch, const struct sweep_range *range, const struct visitor *visitors,
	   size_t visitor_count, struct clock_report *clocks, GError **error);

uint64_t operation_signature(const struct nt_operation *row);

/* Whether the collective or message happened, as far as anyone can tell. */
static inline bool meeting_happened(const struct meeting *meeting)
{
	return meeting->counted && !meeting->stuck;
}

static inline bool meeting_is_fully_timed(const struct meeting *meeting)
{
	return meeting->complete && meeting->timed == meeting->arrived && meeting->timed > 1;
}

/* Meetings lie far apart in memory, so a loop over a batch's rows asks for them ahead. */
static inline void prefetch_meeting(const struct op_batch *batch, size_t row)
{
	__builtin_prefetch(batch->meeting[MIN(row + 12, batch->count - 1)]);
}

/* How long a timed member that started at `start_ns` and ended at `end_ns` waited for the last
 * one to start; -1 if that is not known. */
static inline int64_t meeting_wait_ns(const struct meeting *meeting, int64_t start_ns,
				      int64_t end_ns)
{
	if (!meeting_is_fully_timed(meeting))
		return -1;
	if (G_LIKELY(meeting->aligned))
		return MAX(MIN(meeting->start.ns, meeting->end_is_early ? INT64_MAX : end_ns) -
				   start_ns,
			   0);
	/* Without a common clock: all end together, so the shortest belongs to the last to start.
	 */
	return meeting->barrier ? end_ns - start_ns - meeting->shortest_ns : -1;
}

/* From the last start to the last end; -1 if that is not known. */
static inline int64_t meeting_transfer_ns(const struct meeting *meeting)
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

#endif
