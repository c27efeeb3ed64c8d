/* Operations that the writer has heard of and not yet written. */
#ifndef REC_PENDING_H
#define REC_PENDING_H

#include "recorder/writer/members.h"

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

/* Calls `decide` for each operation, an all-to-all once, and frees those that have retired. */
void pending_sweep(struct lane *lane, void (*decide)(struct pending *, int64_t), int64_t now_ns);

void pending_merge_kernel(struct pending *pending, const struct kernel_progress *progress);

bool pending_is_in_backlog(const struct pending *pending);

/* The end of its last finished transfer, or 0. */
int64_t pending_network_end_ns(const struct pending *pending);

#endif
