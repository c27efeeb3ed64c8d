/* The table of ranks. */
#include "analyzer/stats/parts.h"
#include "analyzer/stats/union.h"

/* A wait that clock error can move by more than this is as good as unknown. */
#define ROUGH_NS 20000000

struct rank_tally {
	struct rank_stats result;
	struct sketch time, wait;
	struct time_union busy, waiting;
};

static struct rank_tally *tally_of(GArray *tallies, const struct rank *rank)
{
	return &g_array_index(tallies, struct rank_tally, rank->index);
}

static void on_operations(void *data, const struct op_batch *batch)
{
	struct rank_tally *kept = tally_of(data, batch->rank), tally = *kept;

	union_shift(&tally.busy, batch->jump_ns);
	union_shift(&tally.waiting, batch->jump_ns);
	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		int64_t start_ns = batch->start_ns[i], end_ns = batch->end_ns[i], wait_ns;
		const struct meeting *meeting = batch->meeting[i];

		prefetch_meeting(batch, i);
		if (G_UNLIKELY(!shape->counted)) {
			tally.result.unfinished++;
			continue;
		}
		tally.result.operations++;
		tally.result.bytes += shape->size + (batch->sent ? batch->sent[i] : 0);
		if (!shape->gpu_timed) {
			tally.result.lost_times += (shape->keys.flags & NT_PARTIAL) != 0;
			continue;
		}
		wait_ns = meeting ? meeting_wait_ns(meeting, start_ns, end_ns) : -1;
		/* A better lower bound than its own end stamp. */
		end_ns = MAX(end_ns, start_ns + wait_ns);
		sketch_add(&tally.time, end_ns - start_ns);
		union_add(&tally.busy, start_ns, end_ns);
		if (G_UNLIKELY(wait_ns < 0)) {
			tally.result.unknown_waits += shape->comm->size > 1;
			continue;
		}
		tally.result.unknown_waits += meeting->wait_bound_ns > ROUGH_NS;
		sketch_add(&tally.wait, wait_ns);
		union_add(&tally.waiting, start_ns, start_ns + wait_ns);
	}
	union_forget(&tally.busy, batch->later_from_ns);
	union_forget(&tally.waiting, batch->later_from_ns);
	*kept = tally;
}

static void carry_tally(Parcel *parcel, void *data, const struct rank *rank)
{
	struct rank_tally *tally = tally_of(data, rank);

	CARRY(parcel, tally->result);
	sketch_carry(parcel, &tally->time);
	sketch_carry(parcel, &tally->wait);
	union_carry(parcel, &tally->busy);
	union_carry(parcel, &tally->waiting);
}

static void clear_tally(void *data)
{
	struct rank_tally *tally = data;

	sketch_clear(&tally->time);
	sketch_clear(&tally->wait);
	union_clear(&tally->busy);
	union_clear(&tally->waiting);
}

const struct visitor_kind ranks_kind = { ranks_begin, (GDestroyNotify)g_array_unref, carry_tally };

struct visitor ranks_begin(const struct launch *launch)
{
	GArray *tallies =
		g_array_sized_new(FALSE, TRUE, sizeof(struct rank_tally), launch->ranks->len);

	g_array_set_size(tallies, launch->ranks->len);
	g_array_set_clear_func(tallies, clear_tally);
	return (struct visitor){ tallies, .operations = on_operations, .kind = &ranks_kind };
}

static struct distribution finish(const struct sketch *sketch, const struct time_union *covered)
{
	struct distribution distribution = sketch_distribution(sketch);

	if (distribution.count)
		distribution.total = covered->total_ns;
	return distribution;
}

void ranks_end(void *data, Stats *stats)
{
	g_autoptr(GArray) tallies = data;

	for (unsigned r = 0; r < tallies->len; r++) {
		struct rank_tally *tally = &g_array_index(tallies, struct rank_tally, r);
		struct rank_stats *result = &tally->result;

		result->rank = stats->launch->ranks->pdata[r];
		result->time = finish(&tally->time, &tally->busy);
		result->wait = finish(&tally->wait, &tally->waiting);
		result->timed = result->time.count;
		stats->operations += result->operations;
		stats->timed += result->timed;
		stats->unfinished += result->unfinished;
		g_array_append_vals(stats->ranks, result, 1);
	}
}
