#include "recorder/writer/pending.h"

#include "recorder/plugin/shared.h"
#include "recorder/writer/backlog.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1 << 13 };

static struct pending *buckets[BUCKETS];
static size_t count;

void pending_forget_all(void)
{
	if (count)
		memset(buckets, 0, sizeof(buckets));
	count = 0;
}

size_t pending_count(void)
{
	return count;
}

struct pending *pending_new(struct member *member, int64_t issue_ns)
{
	struct pending *pending = malloc(sizeof(*pending));
	struct lane *lane = member->lane;

	if (!pending) {
		lane->counts.dropped_operations++;
		return NULL;
	}
	*pending = (struct pending){
		.member = member,
		.stage = STAGE_GONE,
		.row = { .id = lane->next_id++, .issue_ns = issue_ns, .comm = member->index },
		.kernel.start_gpu_ns = UINT64_MAX,
	};
	*lane->last_pending = pending;
	lane->last_pending = &pending->next;
	count++;
	return pending;
}

static struct pending **bucket_of(const struct member *member, enum stage stage, uint32_t number)
{
	return &buckets[(number + (2 * member->comm->slot + stage) * 2654435761u) % BUCKETS];
}

static void unfile(struct pending *pending)
{
	struct pending **link = bucket_of(pending->member, pending->stage, pending->number);

	while (*link != pending)
		link = &(*link)->same_hash;
	*link = pending->same_hash;
	if (pending->stage != STAGE_CALL)
		return;
	*pending->call_link = pending->next_call;
	if (pending->next_call)
		pending->next_call->call_link = pending->call_link;
}

void pending_file(struct pending *pending, enum stage stage, uint32_t number)
{
	struct member *member = pending->member;
	struct pending **bucket = bucket_of(member, stage, number);

	if (pending->stage <= STAGE_TASK)
		unfile(pending);
	pending->stage = stage;
	pending->number = number;
	if (stage > STAGE_TASK)
		return;
	pending->same_hash = *bucket;
	*bucket = pending;
	if (stage != STAGE_CALL)
		return;
	pending->next_call = member->first_call;
	pending->call_link = &member->first_call;
	if (member->first_call)
		member->first_call->call_link = &pending->next_call;
	member->first_call = pending;
}

struct pending *pending_find(const struct member *member, enum stage stage, uint32_t number)
{
	struct pending *pending = *bucket_of(member, stage, number);

	while (pending &&
	       (pending->number != number || pending->member != member || pending->stage != stage))
		pending = pending->same_hash;
	return pending;
}

/* `link` points to it in its lane. */
static void take_off_lane(struct lane *lane, struct pending **link)
{
	struct pending *pending = *link;

	pending_file(pending, STAGE_GONE, 0);
	*link = pending->next;
	if (!*link)
		lane->last_pending = link;
	while (pending->transfers) {
		struct folded_transfer *transfer = pending->transfers;

		pending->transfers = transfer->next;
		free(transfer);
	}
	free(pending);
	count--;
}

void pending_merge_kernel(struct pending *pending, const struct kernel_progress *progress)
{
	struct kernel_progress *kernel = &pending->kernel;
	struct lane *lane = pending->member->lane;

	/* Whatever comes after the last end is a repeat, with a later kernel's times. */
	if (kernel->end_tick)
		return;
	kernel->started |= progress->started;
	kernel->ended |= progress->ended;
	if (progress->start_gpu_ns < kernel->start_gpu_ns)
		kernel->start_gpu_ns = progress->start_gpu_ns;
	if (progress->end_gpu_ns > kernel->end_gpu_ns)
		kernel->end_gpu_ns = progress->end_gpu_ns;
	if (!kernel->start_tick)
		kernel->start_tick = progress->start_tick;
	if (pending->expected && !(kernel->started & ~kernel->ended))
		kernel->end_tick = progress->end_tick;
	pending->member->had_kernels = true;
	if (kernel->started)
		lane->latest_started_id = most(lane->latest_started_id, pending->row.id + 1);
}

bool pending_is_in_backlog(const struct pending *pending)
{
	return pending->stage == STAGE_TASK &&
	       backlog_has(pending->member->comm->slot, pending->number);
}

int64_t pending_network_end_ns(const struct pending *pending)
{
	int64_t end_ns = 0;

	for (const struct folded_transfer *t = pending->transfers; t; t = t->next)
		end_ns = most(end_ns, t->row.start_ns + t->row.duration_ns);
	return end_ns;
}

void pending_sweep(struct lane *lane, void (*decide)(struct pending *, int64_t), int64_t now_ns)
{
	for (struct pending **link = &lane->first_pending; *link;) {
		struct pending *pending = *link;

		if (pending->stage != STAGE_GONE &&
		    (!pending->leader || pending->leader == pending))
			decide(pending, now_ns);
		if (pending->stage == STAGE_GONE)
			take_off_lane(lane, link);
		else
			link = &pending->next;
	}
}
