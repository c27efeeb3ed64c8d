#include "analyzer/page/postmortem.h"

#include "analyzer/check/check.h"
#include "analyzer/run/roster.h"

enum { MOST_CHARTED = 3, HEAT_BANDS = 128, FEWEST_COLUMNS = 12, MOST_COLUMNS = 160 };

static void chapter_free(void *data)
{
	struct chapter *chapter = data;

	g_clear_pointer(&chapter->gaps, g_ptr_array_unref);
	g_clear_pointer(&chapter->speeds, g_ptr_array_unref);
	g_clear_pointer(&chapter->matrix, matrix_free);
	g_clear_pointer(&chapter->heat, heat_free);
	g_clear_pointer(&chapter->report, report_free);
	g_clear_pointer(&chapter->stats, stats_free);
	g_clear_pointer(&chapter->diagnosis, diagnosis_free);
	g_free(chapter->moments);
	g_free(chapter->trends);
	g_free(chapter);
}

/* A column shorter than a step would show only the step's own rhythm. */
static struct period period_of(const Stats *stats)
{
	int64_t length_ns = MAX(stats->end_ns - stats->start_ns, MOST_COLUMNS);
	double steps = stats->steps->count ? length_ns / stats->steps->time.p50 : MOST_COLUMNS;

	return (struct period){ stats->start_ns, stats->start_ns + length_ns,
				CLAMP(steps, FEWEST_COLUMNS, MOST_COLUMNS) };
}

static void add_totals(struct chapter *chapter)
{
	const Stats *stats = chapter->stats;

	for (unsigned r = 0; r < stats->ranks->len; r++)
		chapter->bytes += g_array_index(stats->ranks, struct rank_stats, r).bytes;
	for (unsigned i = 0; i < stats->collectives->len; i++) {
		const struct collective_stats *row =
			&g_array_index(stats->collectives, struct collective_stats, i);

		chapter->functions[row->func].count += row->all.count;
		chapter->functions[row->func].bytes += row->all.bytes;
	}
	for (unsigned i = 0; i < stats->p2p->len; i++) {
		const struct p2p_stats *row = &g_array_index(stats->p2p, struct p2p_stats, i);

		chapter->functions[NT_SEND].count += row->all.count;
		chapter->functions[NT_SEND].bytes += row->all.bytes;
	}
}

static void add_gaps(struct chapter *chapter)
{
	const GPtrArray *lists[] = { chapter->stats->notes, chapter->diagnosis->notes,
				     chapter->report->notes };
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	chapter->gaps = g_ptr_array_new();
	for (size_t l = 0; l < G_N_ELEMENTS(lists); l++)
		for (unsigned i = 0; i < lists[l]->len; i++)
			if (g_hash_table_add(seen, lists[l]->pdata[i]))
				g_ptr_array_add(chapter->gaps, lists[l]->pdata[i]);
}

static bool add_maps(struct chapter *chapter, const struct sweep_range *range, GError **error)
{
	unsigned ranks = MAX(roster_size(chapter->launch), 1);
	struct visitor visitors[2] = { heat_begin(chapter->launch, &chapter->period,
						  bands_of(ranks, HEAT_BANDS)) };

	if (chapter->diagnosis->hang_ns)
		visitors[1] = moments_begin(chapter->diagnosis, &chapter->period);

	bool swept = sweep(chapter->launch, range, visitors, G_N_ELEMENTS(visitors), NULL, error);

	chapter->heat = heat_end(visitors[0].data);
	chapter->moments = visitors[1].data;
	chapter->matrix = matrix_new(chapter->stats, ranks);
	return swept;
}

static bool chart(struct chapter *chapter, const Profile *profile, GError **error)
{
	struct launch *launch = chapter->launch;
	struct sweep_range range = *chapter->range;
	Stats *stats = chapter->stats = stats_compute(launch, &range, error);

	if (!stats)
		return false;
	chapter->names_hosts = !launch->ranks->len || rank_fact(launch->ranks->pdata[0], "host");
	chapter->period = period_of(stats);
	chapter->speeds = speeds_of(stats, profile);
	chapter->report = report_compute(launch, &range, launch->ranks->len ? stats : NULL, error);
	if (!chapter->report || !add_maps(chapter, &range, error))
		return false;
	add_totals(chapter);
	add_gaps(chapter);
	chapter->trends = trends_read(launch, &range, stats->clocks, chapter->worst, error);
	return chapter->trends != NULL;
}

static bool add_chapter(Postmortem *postmortem, const struct scope_part *part, GError **error)
{
	struct chapter *chapter = g_new(struct chapter, 1);

	*chapter = (struct chapter){ part->launch, &part->range,
				     diagnose(part->launch, &part->range, error) };
	g_ptr_array_add(postmortem->chapters, chapter);
	if (chapter->diagnosis && findings_reach(chapter->diagnosis->findings, SEVERITY_WARNING))
		chapter->worst = chapter->diagnosis->findings->pdata[0];
	return chapter->diagnosis != NULL;
}

static int weight(const struct chapter *chapter)
{
	return chapter->worst ? 1 + (int)chapter->worst->severity : chapter->launch->ranks->len > 0;
}

static int worst_first(const void *a, const void *b)
{
	return weight(*(void *const *)b) - weight(*(void *const *)a);
}

static bool add_checks(Postmortem *postmortem, const Scope *scope, GError **error)
{
	g_autoptr(GPtrArray) profiles = g_ptr_array_new();

	g_ptr_array_add(profiles, (void *)postmortem->profile);
	postmortem->checks = check_run(scope, profiles, error);
	return postmortem->checks != NULL;
}

Postmortem *postmortem_new(const Scope *scope, const Profile *profile, const char *profile_name,
			   GError **error)
{
	g_autoptr(Postmortem) postmortem = g_new(Postmortem, 1);
	g_autoptr(GPtrArray) by_weight = g_ptr_array_new();

	*postmortem = (Postmortem){ .chapters = g_ptr_array_new_with_free_func(chapter_free),
				    .profile_name = profile_name,
				    .profile = profile,
				    .warnings = scope->run->warnings,
				    .is_part = scope->is_cut };
	if (profile && !add_checks(postmortem, scope, error))
		return NULL;
	for (unsigned i = 0; i < scope->count; i++)
		if (!add_chapter(postmortem, &scope->parts[i], error))
			return NULL;
	g_ptr_array_extend(by_weight, postmortem->chapters, NULL, NULL);
	g_ptr_array_sort(by_weight, worst_first);
	for (unsigned i = 0; i < MIN(by_weight->len, MOST_CHARTED); i++)
		if (!chart(by_weight->pdata[i], profile, error))
			return NULL;
	postmortem->first = by_weight->len ? by_weight->pdata[0] : NULL;
	run_report_damage(scope->run);
	return g_steal_pointer(&postmortem);
}

void postmortem_free(Postmortem *postmortem)
{
	g_ptr_array_unref(postmortem->chapters);
	g_clear_pointer(&postmortem->checks, verdict_free);
	g_free(postmortem);
}
