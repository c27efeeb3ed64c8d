#include "analyzer/diagnose/slips.h"

#include "analyzer/text/units.h"

#include <string.h>

enum { OUT_OF_STEP_RUN = 3, KEPT_RUNS = 16 };

/* Meetings in a row that one member started late, as that member or another saw them. */
struct late_run {
	struct slip suspect;
	unsigned comm_index;
	bool from_edge;		       /* it may have begun before the range or the trace */
	uint64_t calls[NT_FUNC_COUNT]; /* made by the one who saw it; 0 where none is in sight */
};

struct member_watch {
	uint64_t calls[NT_FUNC_COUNT];
	struct stream_watch {
		struct slip suspect;
		unsigned length;
		bool from_edge;
	} streams[NT_FUNC_COUNT];
	unsigned kept;
};

struct slips {
	const struct launch *launch;
	struct rank_watch {
		struct member_watch *members; /* by its membership */
		GArray *runs;		      /* struct late_run */
	} * ranks;
};

static bool can_show_a_slip(const struct stream *stream, const struct meeting *meeting)
{
	return meeting && meeting->barrier && meeting->aligned && meeting->timed >= 2 &&
	       !stream->comm->notes && stream->numbering == NT_BY_NCCL;
}

static bool is_out_of_step(const struct meeting *meeting)
{
	return meeting->start.ns - meeting->start.second_ns >
	       meeting->longest_ns + meeting->wait_bound_ns + MILLISECOND_NS / 10;
}

/* The first runs tell when a slip began. The latest finds one that began after all those. */
static void keep_run(GArray *runs, struct member_watch *member, const struct late_run *run)
{
	unsigned last = runs->len - 1;

	if (member->kept < KEPT_RUNS) {
		member->kept++;
		g_array_append_vals(runs, run, 1);
		return;
	}
	while (g_array_index(runs, struct late_run, last).comm_index != run->comm_index)
		last--;
	g_array_index(runs, struct late_run, last) = *run;
}

static void note_late_member(GArray *runs, struct member_watch *member, const struct stream *stream,
			     const struct meeting *meeting)
{
	struct stream_watch *watch = &member->streams[stream->func];

	if (!watch->length || watch->suspect.comm_rank != meeting->start.comm_rank)
		*watch = (struct stream_watch){
			.suspect = { stream->func, meeting->start.comm_rank, meeting->seq,
				     meeting->first_start_ns },
			.from_edge = meeting->seq && !member->calls[stream->func],
		};
	if (++watch->length == OUT_OF_STEP_RUN) {
		struct late_run run = {
			watch->suspect, stream->comm->index, watch->from_edge, { 0 }
		};

		memcpy(run.calls, member->calls, sizeof(run.calls));
		keep_run(runs, member, &run);
	}
}

static void on_operations(void *data, const struct op_batch *batch)
{
	struct rank_watch *watch = &((Slips *)data)->ranks[batch->rank->index];

	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		struct member_watch *member = &watch->members[shape->keys.comm];
		const struct meeting *meeting = batch->meeting[i];
		unsigned func = shape->keys.func;

		if (nt_is_p2p(func) || shape->keys.numbering == NT_BY_REPLAY)
			continue;
		if (can_show_a_slip(shape->stream, meeting)) {
			if (G_UNLIKELY(is_out_of_step(meeting)))
				note_late_member(watch->runs, member, shape->stream, meeting);
			else
				member->streams[func].length = 0;
		}
		member->calls[func] = batch->seq[i] + 1;
	}
}

static void carry_runs(Parcel *parcel, void *data, const struct rank *rank)
{
	carry_array(parcel, ((Slips *)data)->ranks[rank->index].runs);
}

const struct visitor_kind slips_kind = { slips_begin, slips_free, carry_runs, NULL };

struct visitor slips_begin(const struct launch *launch)
{
	Slips *slips = g_new(Slips, 1);

	*slips = (Slips){ launch, g_new(struct rank_watch, launch->ranks->len) };
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		slips->ranks[r] =
			(struct rank_watch){ g_new0(struct member_watch, rank->memberships->len),
					     g_array_new(FALSE, FALSE, sizeof(struct late_run)) };
	}
	return (struct visitor){ slips, .operations = on_operations, .matches = true,
				 .kind = &slips_kind };
}

void slips_free(void *data)
{
	Slips *slips = data;

	for (unsigned r = 0; r < slips->launch->ranks->len; r++) {
		g_free(slips->ranks[r].members);
		g_array_unref(slips->ranks[r].runs);
	}
	g_free(slips->ranks);
	g_free(slips);
}

/* The start of a range may cut the others' first call and keep the late member's. */
static bool is_same_run(const struct late_run *own, const struct late_run *other)
{
	return own->comm_index == other->comm_index && own->suspect.func == other->suspect.func &&
	       own->suspect.comm_rank == other->suspect.comm_rank &&
	       other->suspect.seq - own->suspect.seq <= 1;
}

static bool made_more_other_calls(const struct late_run *own, const struct late_run *other)
{
	for (unsigned func = 0; func < NT_FUNC_COUNT; func++)
		if (func != own->suspect.func && own->calls[func] > other->calls[func] &&
		    (other->calls[func] || !other->from_edge))
			return true;
	return false;
}

static bool most_confirm(const Slips *slips, const struct comm *comm, const struct late_run *own)
{
	int votes = 0;

	for (int m = 0; m < comm->size; m++) {
		GArray *runs = comm->members[m] && m != own->suspect.comm_rank
				       ? slips->ranks[comm->members[m]->index].runs
				       : NULL;

		for (unsigned i = 0; runs && i < runs->len; i++) {
			const struct late_run *other = &g_array_index(runs, struct late_run, i);

			if (is_same_run(own, other))
				votes += made_more_other_calls(own, other) ? 1 : -1;
		}
	}
	return votes > 0;
}

const struct slip *first_slip(const Slips *slips, const struct comm *comm)
{
	const struct slip *first = NULL;

	for (int m = 0; m < comm->size; m++) {
		GArray *runs = comm->members[m] ? slips->ranks[comm->members[m]->index].runs : NULL;

		for (unsigned i = 0; runs && i < runs->len; i++) {
			const struct late_run *run = &g_array_index(runs, struct late_run, i);

			if (run->comm_index == comm->index && run->suspect.comm_rank == m &&
			    (!first || run->suspect.since_ns < first->since_ns) &&
			    most_confirm(slips, comm, run))
				first = &run->suspect;
		}
	}
	return first;
}
