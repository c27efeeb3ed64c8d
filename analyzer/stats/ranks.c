/* The table of ranks. */
#include "analyzer/stats/parts.h"
#include "analyzer/stats/union.h"

struct rank_tally {
	struct rank_stats result;
	struct sketch time, wait;
	struct time_union busy, waiting;
};

static void on_operations(void *data, const struct op_batch *batch)
{
	struct rank_tally *kept = (struct rank_tally *)data + batch->rank->index, tally = *kept;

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
		if (!shape->gpu_timed)
			continue;
		wait_ns = meeting ? meeting_wait_ns(meeting, start_ns, end_ns) : -1;
		/* A better lower bound than its own end stamp. */
		end_ns = MAX(end_ns, start_ns + wait_ns);
		sketch_add(&tally.time, end_ns - start_ns);
		union_add(&tally.busy, start_ns, end_ns);
		if (wait_ns < 0)
			continue;
		sketch_add(&tally.wait, wait_ns);
		union_add(&tally.waiting, start_ns, start_ns + wait_ns);
	}
	*kept = tally;
}

struct visitor ranks_begin(const struct launch *launch)
{
	return (struct visitor){ g_new0(struct rank_tally, launch->ranks->len),
				 .operations = on_operations };
}

static struct distribution finish(struct sketch *sketch, struct time_union *covered)
{
	struct distribution distribution = sketch_distribution(sketch);

	if (distribution.count)
		distribution.total = covered->total_ns;
	sketch_clear(sketch);
	union_clear(covered);
	return distribution;
}

void ranks_end(void *data, Stats *stats)
{
	g_autofree struct rank_tally *tallies = data;

	for (unsigned r = 0; r < stats->launch->ranks->len; r++) {
		struct rank_stats *result = &tallies[r].result;

		result->rank = stats->launch->ranks->pdata[r];
		result->time = finish(&tallies[r].time, &tallies[r].busy);
		result->wait = finish(&tallies[r].wait, &tallies[r].waiting);
		result->timed = result->time.count;
		stats->operations += result->operations;
		stats->timed += result->timed;
		stats->unfinished += result->unfinished;
		g_array_append_vals(stats->ranks, result, 1);
	}
}
