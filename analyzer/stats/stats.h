/* Collective, P2P, rank and link statistics of one launch. NaN is "not measured". */
#ifndef ANALYZER_STATS_H
#define ANALYZER_STATS_H

#include "analyzer/run/sweep.h"
#include "analyzer/stats/steps.h"

/* Collectives, or messages, each counted once. */
struct operation_stats {
	uint64_t count, bytes;
	uint64_t unfinished;	      /* not in the count */
	struct distribution time;     /* its longest member's */
	struct distribution wait;     /* from its first member's start to its last's */
	struct distribution transfer; /* from the last start to the last end */
	double algbw, busbw;	      /* bytes a nanosecond of transfer, which is GB/s */
	bool transfer_is_lower_bound;
};

/* Those of one size, algorithm and protocol. Past 64 of these in a row of the table above, further
 * sizes share a row for each power of two. */
struct size_stats {
	uint64_t min_size, max_size;
	uint8_t algo, proto;
	struct operation_stats all;
};

struct collective_stats {
	const struct comm *comm;
	uint8_t func;
	struct operation_stats all;
	GArray *sizes; /* struct size_stats, smallest first */
};

struct p2p_stats {
	const struct comm *comm;
	int source, destination;    /* ranks in the communicator */
	struct operation_stats all; /* the messages of folded all-to-alls have no times */
	GArray *sizes;		    /* without those */
};

/* The same function and size, over all the communicators of one size and reach. */
struct breakdown_stats {
	uint8_t func;
	int ranks;
	unsigned hosts;
	struct size_stats size;
};

struct rank_stats {
	const struct rank *rank;
	uint64_t operations, bytes, timed, unfinished;
	uint64_t lost_times;		/* untimed because some of their kernel events never came */
	uint64_t unknown_waits;		/* of the timed */
	struct distribution time, wait; /* the totals are unions */
};

struct link_stats {
	int source, destination; /* as users number them; -1 if not known */
	uint64_t bytes, steps;
	double latency_ns, bandwidth;
	double peer_wait_ns;
};

typedef struct stats {
	const struct launch *launch;
	int64_t start_ns, end_ns; /* of the launch, or the part of it in the range */
	uint64_t operations, timed, unfinished;
	GArray *collectives;	     /* struct collective_stats */
	GArray *breakdown;	     /* struct breakdown_stats */
	GArray *p2p;		     /* struct p2p_stats */
	GArray *ranks;		     /* struct rank_stats, as in the launch */
	GArray *links;		     /* struct link_stats */
	struct clock_report *clocks; /* by clock_index */
	double clock_error_ns;	     /* the worst; NaN if some hosts could not be tied */
	Steps *steps;
	GPtrArray *notes; /* why something is not measured, as sentences */
} Stats;

Stats *stats_compute(struct launch *launch, const struct sweep_range *range, GError **error);
void stats_free(Stats *stats);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stats, stats_free)

/* To share a sweep with other analyses: stats_begin() gives the visitors, and stats_end() takes the
 * sweep's clock reports, which it keeps. */
enum { STATS_VISITORS = 4 };
struct stats_collector *stats_begin(struct launch *launch, const struct sweep_range *range,
				    struct visitor *visitors);
Stats *stats_end(struct stats_collector *collector, struct clock_report *clocks);

#endif
