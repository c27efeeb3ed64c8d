/* One rank's trace in the making: rows go in, and frames come out to the spool. A process has a
 * lane for each GPU that it uses. */
#ifndef REC_LANE_H
#define REC_LANE_H

#include "formats/trace/schema.h"
#include "recorder/writer/gpu_clock.h"
#include "recorder/writer/sheet.h"
#include "recorder/writer/spool.h"
#include "recorder/writer/writer.h"

/* An operation whose GPU stamps are not yet on the host's clock. */
struct staged_operation {
	struct nt_operation row;		  /* untimed, or timed by its transfers */
	int64_t start_gpu_ns, end_gpu_ns;	  /* 0 if there is none */
	int64_t start_noticed_ns, end_noticed_ns; /* likewise */
	bool end_is_early;
	bool suspect; /* its communicator has done something known to leave stale stamps */
};

struct lane {
	struct lane *next;
	const struct process *process;
	struct gpu gpu;
	uint64_t trace_id;
	int64_t start_ns;

	struct nt_communicator *comms;
	size_t comm_count;
	unsigned live_comms;
	bool identity_changed;

	/* Operations that have not retired, in the order of issue. */
	struct pending *first_pending, **last_pending;
	uint64_t next_id;
	uint32_t last_group;
	uint64_t latest_started_id; /* + 1 */
	int64_t handled_ns;	    /* no message still to come is older */
	int64_t last_completion_ns, last_abort_ns;

	struct gpu_clock gpu_clock;
	struct sheet sheets[NT_TABLE_END];
	struct nt_heartbeat counts; /* but for what the spool lost */

	struct trace_file file;
	struct chunk *chunk;
	unsigned segment;
	uint32_t sequence;
	uint64_t operations_before_segment;
	uint64_t segment_size, size_at_identity, lost_at_identity, lost_at_heartbeat;
	bool told_of_loss;
	const char *fallback_at_identity;
	int64_t ceiling_ns;
};

bool lanes_start(const struct process *process);
struct lane *lanes_first(void);

/* NULL without memory. */
struct lane *lane_new(const struct gpu *gpu, int64_t start_ns);

/* Whether it has more to say. */
bool lane_is_active(const struct lane *lane);

/* A zeroed row of `table` to fill in at once; for the two tables of operations, a struct
 * staged_operation. NULL, and counted as dropped, without memory. */
void *lane_row(struct lane *lane, enum nt_table_id table, int64_t time_ns);

/* The row that `same` takes for `key`, or else a new copy of `key`. */
void *lane_total(struct lane *lane, enum nt_table_id table, int64_t time_ns, uint64_t hash,
		 const void *key, bool (*same)(const void *row, const void *key));

void lane_seal_all(struct lane *lane);

/* Ends a flush: follows the open_* rows, and sends the frames on their way. */
void lane_heartbeat(struct lane *lane, int64_t now_ns, enum nt_ending ending);

/* Repeats the last heartbeat if the spool has lost something since. */
void lane_restate_losses(struct lane *lane);

#endif
