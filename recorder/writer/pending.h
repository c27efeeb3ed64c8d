/* Operations that the writer has heard of and not yet written, and their communicators. */
#ifndef REC_PENDING_H
#define REC_PENDING_H

#include "recorder/plugin/comms.h"
#include "recorder/writer/lane.h"

/* The writer's side of a communicator. */
struct member {
	struct comm *comm;
	struct lane *lane;	   /* NULL until it is identified */
	struct lane *waiting_lane; /* until then, the one that it keeps alive */
	struct gpu gpu;
	uint16_t index; /* in the lane's table */
	bool live, closing;
	int64_t closed_ns;
	uint64_t seen_dropped_operations, seen_dropped_events, seen_dropped_tasks;

	/* The latest group of calls, and those of them that have not become tasks. */
	uint32_t group;
	bool group_launched, group_has_tasks, group_returned;
	int64_t group_ns, returned_ns;
	struct pending *first_call;

	uint32_t last_task, last_plan, open_batch;
	uint64_t last_replay_id;
	int64_t batch_ns;
	bool had_kernels, had_transfers, had_bare_calls, suspect;
	bool network_is_busy; /* with one of the tasks looked at so far */

	/* A communicator's kernels run in turn, so one that has run tells that the earlier are
	 * over. */
	uint32_t ran_task, ran_plan;
	int64_t ran_ns;
	uint32_t given_up_task; /* the latest that retired without all its events */

	uint32_t stamped_task, stamped_plan;
	uint64_t stamped_gpu_ns;
	unsigned stale_in_a_row;
};

struct folded_transfer {
	struct folded_transfer *next;
	struct nt_transfer row;
};

enum stage { STAGE_CALL, STAGE_TASK, STAGE_BARE_CALL, STAGE_GONE };

struct pending {
	struct pending *next; /* in the lane */
	struct pending *same_hash;
	struct pending *next_call, **call_link; /* among its member's calls */
	struct member *member;
	struct nt_operation row;
	uint32_t number; /* the call's, then the task's */
	uint32_t plan, batch;
	uint8_t stage, expected;
	bool wants_kernel, suspect, shares_batch, to_self;
	bool settled; /* nothing more is to come, once the queue has been drained again */

	struct kernel_progress kernel;
	struct folded_transfer *transfers;
	uint32_t open_transfers, begun_transfers; /* at the latest look */
	int64_t in_line_ns; /* when an earlier task was last seen to hold the network */

	/* An all-to-all's messages are a chain, which the one issued first holds and speaks for. */
	struct pending *leader, *first_message, *next_message;
	uint64_t exchange_seq;
};

void pending_forget_all(void);
size_t pending_count(void);

/* At the end of its lane. NULL, and counted as dropped, without memory. */
struct pending *pending_new(struct member *member, int64_t issue_ns);

/* Files it under a call's or a task's number, or with another stage under none. */
void pending_file(struct pending *pending, enum stage stage, uint32_t number);
struct pending *pending_find(const struct member *member, enum stage stage, uint32_t number);

/* Takes it off its lane, where `link` points to it. */
void pending_remove(struct lane *lane, struct pending **link);

void pending_merge_kernel(struct pending *pending, const struct kernel_progress *progress);

bool pending_is_in_backlog(const struct pending *pending);

/* The end of its last finished transfer, or 0. */
int64_t pending_network_end_ns(const struct pending *pending);

#endif
