/* Where each rank's time went, in a fixed number of windows over the run.
 *
 * A rank's own time is the time in which no NCCL kernel of it ran. Ranks that work in step all
 * take the same time in all, so the one that the others wait for has the most own time, and a rank
 * that is late only because it waited elsewhere has no more than its peers. Being made of
 * durations, this needs no common clock. */
#ifndef ANALYZER_TIMELINE_H
#define ANALYZER_TIMELINE_H

#include "analyzer/diagnose/operation.h"
#include "analyzer/stats/union.h"

enum { WINDOWS = 512 };

struct windows {
	int64_t start_ns, width_ns;
};

static inline unsigned window_of(const struct windows *windows, int64_t ns)
{
	return CLAMP((ns - windows->start_ns) / windows->width_ns, 0, WINDOWS - 1);
}

struct window {
	float busy_ns;	      /* some kernel ran */
	float kernel_ns;      /* summed over kernels, which may overlap */
	float late_ns;	      /* it started last, by so much in all */
	float issued_late_ns; /* the part of that by which its host was late */
	float load;	      /* bytes in all-to-alls, each in its fuller direction */
	float longest_gap_ns;
	float longest_gap_before_ns; /* its part before this window */
	float long_gaps_ns;	     /* those about as long as the longest */
	float long_gaps;
};

/* A rank's part in one communicator's collectives. */
struct share {
	const struct comm *comm;
	uint64_t timed, untimed, own_broadcasts;
	int64_t first_ns, last_ns;
	int64_t doubt_ns; /* summed over operations whose ends had to be inferred across clocks */
	float kernel_ns[WINDOWS];

	/* Without GPU times: its lead over the last member to issue, weighted by time. */
	int64_t last_issue_ns, last_lead_ns;
	bool unaligned;
	int64_t clock_error_ns;
	double *lead, *weight;
};

enum direction { SENDS_UP, SENDS_DOWN, RECEIVES_FROM_ABOVE, RECEIVES_FROM_BELOW, DIRECTIONS };

struct timeline {
	const struct rank *rank;
	struct window *windows;
	struct share **shares; /* by the rank's own communicator index; NULL where it has none */
	/* Plain data from here on. */
	uint64_t messages[DIRECTIONS];
	int64_t first_ns, last_ns;  /* of its timed operations */
	struct operation most_late; /* the one that it kept all the others waiting for longest */
	int64_t most_late_ns;
	struct time_union busy;
	int64_t busy_until_ns;
};

typedef struct timelines {
	const struct launch *launch;
	struct windows windows;
	struct timeline *ranks;
} Timelines;

/* For a sweep that matches. The visitor's data is the result. */
struct visitor timelines_begin(const struct launch *launch, const struct windows *windows);
void timelines_free(Timelines *timelines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timelines, timelines_free)

const struct share *timeline_share(const struct timeline *timeline, const struct comm *comm);

#endif
