#include "recorder/writer/members.h"

#include "recorder/plugin/shared.h"
#include "recorder/plugin/warning.h"

#include <stdlib.h>
#include <string.h>

static struct member *members[COMM_SLOTS];
static unsigned slots_used, live_comms;

void members_forget_all(void)
{
	memset(members, 0, slots_used * sizeof(*members));
	slots_used = live_comms = 0;
}

bool members_any_live(void)
{
	return live_comms;
}

struct member *member_in_slot(unsigned slot)
{
	return members[slot] && members[slot]->lane ? members[slot] : NULL;
}

unsigned members_slots_used(void)
{
	return slots_used;
}

static struct member *member_made_for(unsigned slot)
{
	if (!members[slot])
		members[slot] = calloc(1, sizeof(**members));
	if (members[slot])
		members[slot]->comm = comm_in_slot(slot);
	slots_used = most(slots_used, slot + 1);
	return members[slot];
}

/* How well a lane suits a communicator. Several ranks of one cannot share a lane. Without CUDA to
 * name the GPU, the same rank in a like communicator is the best sign. */
static int suitability(const struct lane *lane, const struct gpu *gpu,
		       const struct open_message *open)
{
	int score = 1;

	if (lane->gpu.device != gpu->device || lane->comm_count == NT_NO_COMM)
		return 0;
	for (size_t i = 0; open->identified && i < lane->comm_count; i++) {
		const struct nt_communicator *comm = &lane->comms[i];

		if (!comm->closed_ns && comm->id == open->id && comm->rank != open->rank &&
		    comm->ranks == open->ranks)
			return 0;
		if (comm->rank == open->rank && comm->ranks == open->ranks)
			score = 2;
	}
	return score;
}

static struct lane *lane_for(const struct gpu *gpu, const struct open_message *open,
			     int64_t opened_ns)
{
	struct lane *best = NULL;
	int best_score = 0;

	for (struct lane *lane = lanes_first(); lane; lane = lane->next) {
		int score = suitability(lane, gpu, open);

		best = score > best_score ? lane : best;
		best_score = most(score, best_score);
	}
	return best ? best : lane_new(gpu, opened_ns);
}

static bool enrol(struct member *member, struct lane *lane, const struct open_message *open,
		  int64_t opened_ns)
{
	struct nt_communicator *comms =
		realloc(lane->comms, (lane->comm_count + 1) * sizeof(*comms));

	if (!comms)
		return false;
	comms[lane->comm_count] = (struct nt_communicator){
		.id = open->id,
		.name = open->name[0] ? strdup(open->name) : NULL,
		.opened_ns = opened_ns,
		.rank = open->rank,
		.ranks = open->ranks,
		.nodes = open->nodes,
		.index = lane->comm_count,
	};
	lane->comms = comms;
	lane->identity_changed = true;
	lane->live_comms++;
	member->index = lane->comm_count++;
	member->lane = lane;
	return true;
}

void members_open(const struct open_message *open, int64_t opened_ns)
{
	struct member *member = member_made_for(message_slot(&open->head)),
		      *unknown = member_made_for(UNKNOWN_SLOT);
	struct lane *lane = NULL;

	if (member && !member->live) {
		*member = (struct member){
			.comm = member->comm,
			.gpu = open->gpu,
			.live = true,
			.seen_dropped_operations = member->seen_dropped_operations,
			.seen_dropped_events = member->seen_dropped_events,
			.seen_dropped_tasks = member->seen_dropped_tasks,
		};
		live_comms++;
	}
	if (member && unknown)
		lane = lane_for(&member->gpu, open, opened_ns);
	if (!lane || (open->identified && !enrol(member, lane, open, opened_ns))) {
		warn_once("a communicator is not recorded: no memory");
		return;
	}
	/* Before v4 a rank that hangs before its first operation must still be seen to live. */
	if (!open->identified) {
		member->waiting_lane = lane;
		lane->live_comms++;
	} else if (member->waiting_lane) {
		member->waiting_lane->live_comms--;
		member->waiting_lane = NULL;
	}
	unknown->lane = lanes_first();
	unknown->index = NT_NO_COMM;
}

static void count_drops(struct member *member)
{
	uint64_t operations = ACQUIRE(member->comm->dropped_operations),
		 events = ACQUIRE(member->comm->dropped_events);
	struct lane *lane = member->lane;

	if (operations != member->seen_dropped_operations)
		warn_once("the writer fell behind: operations were dropped "
			  "(NCCL_REC_OVERFLOW=block prevents that)");
	lane->counts.dropped_operations += operations - member->seen_dropped_operations;
	lane->counts.dropped_events += events - member->seen_dropped_events;
	member->seen_dropped_operations = operations;
	member->seen_dropped_events = events;
	if (member->index != NT_NO_COMM &&
	    PEEK(member->comm->notes) & ~lane->comms[member->index].notes) {
		lane->comms[member->index].notes |= PEEK(member->comm->notes);
		lane->identity_changed = true;
	}
}

void members_count_drops(struct lane *lane)
{
	for (unsigned slot = 0; slot < slots_used; slot++)
		if (members[slot] && members[slot]->lane == lane)
			count_drops(members[slot]);
}

void member_release(struct member *member)
{
	struct lane *lane = member->lane ? member->lane : member->waiting_lane;

	if (member->lane) {
		count_drops(member);
		lane->comms[member->index].closed_ns = member->closed_ns;
		lane->identity_changed = true;
	}
	if (lane)
		lane->live_comms--;
	live_comms--;
	member->lane = member->waiting_lane = NULL;
	member->live = member->closing = false;
	comm_recycle(member->comm);
}

void members_close(unsigned slot, int64_t closed_ns)
{
	struct member *member = members[slot];

	if (!member || !member->live)
		return;
	member->closed_ns = closed_ns;
	member->closing = true;
	if (!member->lane)
		member_release(member);
}
