#include "analyzer/stats/stats.h"

#include "analyzer/run/limits.h"
#include "analyzer/stats/parts.h"
#include "analyzer/text/units.h"

#include <inttypes.h>
#include <math.h>

struct stats_collector {
	struct launch *launch;
	struct sweep_range range;
	void *groups, *ranks, *links, *steps;
};

struct stats_collector *stats_begin(struct launch *launch, const struct sweep_range *range,
				    struct visitor *visitors)
{
	visitors[0] = groups_begin(launch);
	visitors[1] = ranks_begin(launch);
	visitors[2] = links_begin(launch);
	visitors[3] = steps_begin(launch);

	struct stats_collector collector = { launch,	       *range,		 visitors[0].data,
					     visitors[1].data, visitors[2].data, visitors[3].data };

	return g_memdup2(&collector, sizeof(collector));
}

static void clear_collective(void *row)
{
	g_array_unref(((struct collective_stats *)row)->sizes);
}

static void clear_p2p(void *row)
{
	g_array_unref(((struct p2p_stats *)row)->sizes);
}

/* From the first start to the last end, with each host's clock aligned. */
static void find_span(Stats *stats, const struct sweep_range *range)
{
	const struct launch *launch = stats->launch;
	int64_t start_ns = launch->ranks->len ? INT64_MAX : launch->start_ns;
	int64_t end_ns = launch->ranks->len ? 0 : launch->end_ns;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];
		const struct clock_report *clock = &stats->clocks[rank->clock_index];

		start_ns = MIN(start_ns, clock_report_align(clock, rank->start_ns));
		end_ns = MAX(end_ns, clock_report_align(clock, rank->end_ns));
		stats->clock_error_ns =
			isnan(clock->error_ns) ? NAN : MAX(clock->error_ns, stats->clock_error_ns);
	}
	stats->start_ns = CLAMP(range->from_ns, start_ns, end_ns);
	stats->end_ns = CLAMP(range->to_ns, start_ns, end_ns);
}

static void note(Stats *stats, const char *sentence)
{
	g_ptr_array_add(stats->notes, g_strdup(sentence));
}

static void explain_short_totals(Stats *stats)
{
	uint64_t lost_times = 0, unknown_waits = 0;

	for (unsigned r = 0; r < stats->ranks->len; r++) {
		lost_times += g_array_index(stats->ranks, struct rank_stats, r).lost_times;
		unknown_waits += g_array_index(stats->ranks, struct rank_stats, r).unknown_waits;
	}
	if (lost_times)
		g_ptr_array_add(
			stats->notes,
			g_strdup_printf(
				"Some kernel events of %" PRIu64
				" operation%s never came, so the ranks' totals lack that time.",
				lost_times, text_plural(lost_times)));
	if (unknown_waits)
		g_ptr_array_add(
			stats->notes,
			g_strdup_printf("The wait of %" PRIu64
					" operation%s is rough or missing from the ranks' totals, "
					"for want of another member's time on the same clock.",
					unknown_waits, text_plural(unknown_waits)));
}

static void explain_gaps(Stats *stats)
{
	bool untimed_row = false, lower_bound = false, no_latency = false;

	limits_of_data(stats->launch, stats->notes);
	limits_of_recording(stats->launch, stats->notes);
	explain_short_totals(stats);
	for (unsigned i = 0; i < stats->collectives->len; i++) {
		const struct collective_stats *row =
			&g_array_index(stats->collectives, struct collective_stats, i);

		untimed_row |= !row->all.time.count;
		lower_bound |= row->all.transfer_is_lower_bound;
	}
	for (unsigned i = 0; i < stats->p2p->len; i++)
		lower_bound |=
			g_array_index(stats->p2p, struct p2p_stats, i).all.transfer_is_lower_bound;
	for (unsigned i = 0; i < stats->links->len; i++)
		no_latency |= isnan(g_array_index(stats->links, struct link_stats, i).latency_ns);
	if (untimed_row && stats->timed)
		note(stats,
		     "NCCL gives no GPU times for copy-engine collectives, symmetric kernels or, "
		     "from 2.29.2 and unless NCCL_ALLGATHERV_ENABLE=0, broadcasts.");
	if (lower_bound)
		note(stats, "NCCL stamps the end of a group of messages early, so their times are "
			    "lower bounds and their bandwidths upper bounds.");
	if (no_latency)
		note(stats,
		     "A link's latency needs sends of three sizes whose times lie near a line.");
	if (isnan(stats->clock_error_ns) && stats->timed)
		note(stats, "No collective ties some hosts' clocks together, so waits for their "
			    "messages are not known.");
}

Stats *stats_end(struct stats_collector *ending, struct clock_report *clocks)
{
	g_autofree struct stats_collector *collector = ending;
	Stats *stats = g_new(Stats, 1);

	*stats = (Stats){
		.launch = collector->launch,
		.collectives = g_array_new(FALSE, FALSE, sizeof(struct collective_stats)),
		.breakdown = g_array_new(FALSE, FALSE, sizeof(struct breakdown_stats)),
		.p2p = g_array_new(FALSE, FALSE, sizeof(struct p2p_stats)),
		.ranks = g_array_new(FALSE, FALSE, sizeof(struct rank_stats)),
		.links = g_array_new(FALSE, FALSE, sizeof(struct link_stats)),
		.clocks = clocks,
		.steps = steps_end(collector->steps),
		.notes = g_ptr_array_new_with_free_func(g_free),
	};
	g_array_set_clear_func(stats->collectives, clear_collective);
	g_array_set_clear_func(stats->p2p, clear_p2p);
	groups_end(collector->groups, stats);
	ranks_end(collector->ranks, stats);
	links_end(collector->links, stats);
	find_span(stats, &collector->range);
	limits_of_range(stats->launch, collector->range.from_ns, collector->range.to_ns,
			stats->notes);
	explain_gaps(stats);
	return stats;
}

Stats *stats_compute(struct launch *launch, const struct sweep_range *range, GError **error)
{
	struct clock_report *clocks = g_new0(struct clock_report, launch->clocks);
	struct visitor visitors[STATS_VISITORS];
	struct stats_collector *collector = stats_begin(launch, range, visitors);
	bool swept = sweep(launch, range, visitors, STATS_VISITORS, clocks, error);
	g_autoptr(Stats) stats = stats_end(collector, clocks);

	return swept ? g_steal_pointer(&stats) : NULL;
}

void stats_free(Stats *stats)
{
	g_array_unref(stats->collectives);
	g_array_unref(stats->breakdown);
	g_array_unref(stats->p2p);
	g_array_unref(stats->ranks);
	g_array_unref(stats->links);
	g_ptr_array_unref(stats->notes);
	steps_free(stats->steps);
	g_free(stats->clocks);
	g_free(stats);
}
