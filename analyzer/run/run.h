/* A run: trace files grouped into ranks, communicators and launches. Opening one reads only the
 * head and the tail of each file; sweep.h reads the rest. */
#ifndef ANALYZER_RUN_H
#define ANALYZER_RUN_H

#include "analyzer/error.h"
#include "formats/trace/rows.h"

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

/* Hosts' clocks may differ by this much before they are aligned, so that even a quick restart can
 * seem to overlap the launch before it. */
#define CLOCK_SLACK_NS (2 * SECOND_NS)

struct segment {
	char *path;
	unsigned number;
	uint64_t size;
	int64_t floor_ns, ceiling_ns;
	unsigned damaged_frames, damage_reported; /* found so far */
	uint64_t first_damage;
	bool is_gone; /* it was listed, and then could not be found */
};

/* A trace that is not a rank's: a node's samples, or imported results. */
struct context {
	const char *kind; /* its fact "kind" */
	GHashTable *facts;
	GArray *segments; /* struct segment, oldest first */
	int64_t start_ns, end_ns;
	struct nt_heartbeat last;
};

/* A rank's place in one communicator. */
struct membership {
	struct comm *comm; /* NULL for an index that the trace does not define */
	int rank;
	int64_t opened_ns, closed_ns;
	unsigned notes;
};

/* One process's use of one GPU. Its times are on its own host's clock. */
struct rank {
	int number;	/* what users call it */
	unsigned index; /* in launch->ranks */
	struct launch *launch;
	GHashTable *facts;
	const char *host;
	const char *gpu_uuid; /* "GPU-..."; these two are NULL without CUDA */
	const char *gpu_bus_id;
	unsigned host_index, gpu_index, clock_index; /* dense numbers within the launch */

	GArray *segments;    /* struct segment, oldest first */
	GArray *memberships; /* struct membership, by the index that the trace's rows use */
	int64_t start_ns, end_ns;
	struct nt_heartbeat last;    /* all zero if it has none */
	bool lacks_start;	     /* its oldest segments are gone, as under the size cap */
	uint64_t removed_operations; /* with them */
	unsigned missing_segments;   /* between the others */

	/* What was in flight when the trace ends. */
	GArray *open_operations; /* struct nt_operation */
	GArray *open_transfers;	 /* struct nt_transfer */
	GArray *open_messages;	 /* struct nt_messages */
	bool open_lost;		 /* that record is damaged */
};

struct comm {
	uint64_t id;
	char *name; /* or NULL */
	int size;
	int present;	       /* members that left a trace */
	struct rank **members; /* by rank in the communicator; NULL where there is no trace */
	int *numbers;	       /* likewise, what users call each; -1 where that cannot be known */
	unsigned index;	       /* in launch->comms */
	unsigned hosts;
	unsigned notes; /* enum nt_comm_note, of all members */
	int64_t opened_ns;
};

/* A rank that others know of, and that left no trace. */
struct absentee {
	int number;		 /* -1 where that cannot be known */
	const char *host;	 /* deduced from its neighbours; NULL where that cannot be done */
	const struct comm *comm; /* the largest that it is missing from, or NULL */
	int comm_rank;
};

struct launch {
	char *id;
	const char *job, *step; /* or NULL */
	GPtrArray *ranks;	/* struct rank, by number; none if its command never used NCCL */
	GPtrArray *comms;	/* struct comm, oldest first */
	GArray *absentees;	/* struct absentee */
	GPtrArray *contexts; /* those of the run that are of its job, or of none, and of its time */
	unsigned hosts, gpus, clocks;
	int64_t start_ns, end_ns;
	struct run *run;
};

typedef struct run {
	GPtrArray *launches; /* struct launch, newest first */
	GPtrArray *contexts; /* struct context; those of kind "node" can make a launch */
	GPtrArray *warnings; /* lines for the user; reading adds more */
	unsigned number; /* by which the other processes know it; 0 has this one read it alone */
} Run;

/* Paths are directories, searched recursively, or trace files. */
Run *run_open(char *const *paths, unsigned jobs, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* NULL if the trace lacks it. docs/trace-format.md lists the keys. */
const char *rank_fact(const struct rank *rank, const char *key);

/* NULL if the trace does not define that communicator. */
const struct membership *rank_membership(const struct rank *rank, unsigned index);

/* What users call the rank `comm_rank` of this rank's communicator `index`; -1 if not known. */
int member_number(const struct rank *rank, unsigned index, int comm_rank);

/* "finalized", "aborted", "exited", or "cut off": killed, frozen or still running. */
const char *rank_ending(const struct rank *rank);

/* Found so far: only a sweep reads every frame. */
unsigned rank_damaged_frames(const struct rank *rank);

/* Nothing that it recorded is known to be missing. */
bool rank_is_whole(const struct rank *rank);

/* Whole, and neither a sample nor an extract: what it does not list, it did not issue. */
bool rank_lists_everything(const struct rank *rank);

/* Adds a warning for each file with damage that has none yet. */
void run_report_damage(Run *run);

static inline bool launch_ran(const struct launch *launch, int64_t from_ns, int64_t to_ns)
{
	return from_ns <= launch->end_ns && to_ns >= launch->start_ns;
}

/* Operations and other events that the recorders had to drop. */
uint64_t launch_dropped(const struct launch *launch);

/* Operations that went with segments that are gone. */
uint64_t launch_removed(const struct launch *launch);

/* Every rank is present, ended cleanly, and lost nothing. */
bool launch_is_complete(const struct launch *launch);

#endif
