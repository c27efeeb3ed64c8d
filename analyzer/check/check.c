#include "analyzer/check/check.h"

#include "analyzer/benchmarks/store.h"
#include "analyzer/check/coverage.h"
#include "analyzer/check/hosts.h"
#include "analyzer/check/limit.h"

#include <math.h>

struct judge {
	Verdict *verdict;
	const GPtrArray *profiles;
	GPtrArray *limits; /* of all the profiles */
	bool *limit_met;
	const Figures *benchmarks;
	bool saw_traces;
};

static void check_limits(struct judge *judge, const char *launch, const Figures *figures)
{
	for (unsigned i = 0; i < judge->limits->len; i++)
		judge->limit_met[i] |= check_limit(judge->verdict, judge->limits->pdata[i], launch,
						   figures, judge->benchmarks);
}

/* Each reading of the traces happens only if a profile needs it. */
static bool check_work(struct judge *judge, struct launch *launch, const struct sweep_range *range,
		       GError **error)
{
	g_autoptr(Activity) activity = NULL;
	bool expects_metrics = false;

	for (unsigned i = 0; i < judge->profiles->len; i++) {
		const Profile *profile = judge->profiles->pdata[i];

		expects_metrics |= profile->expected_metrics != NULL;
		if (!activity && (profile->coverage.line || expects_metrics)) {
			activity = activity_of(launch, range, error);
			if (!activity)
				return false;
		}
		check_coverage(judge->verdict, &profile->coverage, activity);
	}
	if (expects_metrics) {
		g_autoptr(MosaicTotals) totals = mosaic_totals(launch, range, error);

		if (!totals)
			return false;
		check_metrics_rose(judge->verdict, activity, totals);
	}
	return true;
}

static bool limits_need(const struct judge *judge, enum measure_id first, enum measure_id last)
{
	for (unsigned i = 0; i < judge->limits->len; i++) {
		const struct profile_limit *limit = judge->limits->pdata[i];
		enum measure_id measure = measure_named(limit->measure) - measures;

		if (!limit->benchmark && measure >= first && measure <= last)
			return true;
	}
	return false;
}

static bool check_machines(struct judge *judge, const struct launch *launch, GError **error)
{
	for (unsigned i = 0; i < judge->profiles->len; i++) {
		const Profile *profile = judge->profiles->pdata[i];

		if (profile->host_checks.line &&
		    !check_hosts(judge->verdict, &profile->host_checks, launch, error))
			return false;
	}
	return true;
}

static bool check_launch(struct judge *judge, struct launch *launch,
			 const struct sweep_range *range, GError **error)
{
	g_autoptr(Figures) figures = figures_new();

	if (!launch->ranks->len) {
		verdict_add(judge->verdict,
			    (struct check){ .launch = launch->id,
					    .name = "coverage",
					    .status = CHECK_NOT_APPLICABLE,
					    .expected = NAN,
					    .actual = NAN,
					    .detail = "its command left no NCCL trace" });
	} else {
		judge->saw_traces = true;
		if (!check_work(judge, launch, range, error) ||
		    (limits_need(judge, MEASURE_BUSBW, MEASURE_WAIT) &&
		     !figures_add_traced(figures, launch, range, error)))
			return false;
	}
	if (limits_need(judge, MEASURE_GPU_UTILIZATION, MEASURE_GPU_UTILIZATION) &&
	    !figures_add_sampled(figures, launch, range, error))
		return false;
	check_limits(judge, launch->id, figures);
	return check_machines(judge, launch, error);
}

static void check_without_traces(struct judge *judge)
{
	for (unsigned i = 0; i < judge->profiles->len; i++) {
		const Profile *profile = judge->profiles->pdata[i];

		check_coverage(judge->verdict, &profile->coverage, NULL);
		if (profile->expected_metrics)
			check_metrics_rose(judge->verdict, NULL, NULL);
	}
}

/* Speed means nothing if the answers were wrong. */
static void check_validation(Verdict *verdict, const Benchmarks *benchmarks)
{
	g_autofree char *detail = NULL;
	unsigned validated = 0, failed = 0;

	for (unsigned i = 0; i < benchmarks->curves->len; i++) {
		const struct curve *curve = benchmarks->curves->pdata[i];

		validated += curve->validation != NOT_VALIDATED;
		if (curve->validation == VALIDATION_FAILED && !failed++)
			detail = g_strdup_printf("%s in %s gave wrong results, or broke off",
						 curve->test ? curve->test : curve->benchmark,
						 curve->file);
	}
	if (validated)
		verdict_compare(verdict, (struct check){ .name = "benchmarks.invalid",
							 .actual = failed,
							 .detail = detail });
}

static void check_benchmarks(struct judge *judge, const Benchmarks *benchmarks)
{
	check_validation(judge->verdict, benchmarks);
	check_limits(judge, NULL, judge->benchmarks);
	for (unsigned i = 0; i < judge->limits->len; i++)
		if (!judge->limit_met[i])
			check_unmet_limit(judge->verdict, judge->limits->pdata[i],
					  judge->benchmarks);
}

/* A profile for other hardware must not pass merely because none of it applies. */
static void insist_on_evidence(Verdict *verdict)
{
	for (unsigned i = 0; i < verdict->checks->len; i++) {
		const struct check *check = &g_array_index(verdict->checks, struct check, i);

		if (check->status != CHECK_NOT_APPLICABLE &&
		    !g_str_has_prefix(check->name, "benchmarks."))
			return;
	}
	verdict_compare(verdict,
			(struct check){ .name = "profile",
					.expected = NAN,
					.actual = NAN,
					.detail = "nothing in the profile applies to this run" });
}

/* The launches that ran in their ranges, or all if none did. */
static bool check_launches(struct judge *judge, const Scope *scope, GError **error)
{
	bool any_ran = false;

	for (unsigned i = 0; i < scope->count; i++)
		any_ran |= part_ran(&scope->parts[i]);
	for (const struct scope_part *part = scope->parts; part < scope->parts + scope->count;
	     part++)
		if ((part_ran(part) || !any_ran) &&
		    !check_launch(judge, part->launch, &part->range, error))
			return false;
	return true;
}

Verdict *check_run(const Scope *scope, const GPtrArray *profiles, GError **error)
{
	g_autoptr(Verdict) verdict = verdict_new();
	g_autoptr(GPtrArray) limits = g_ptr_array_new();

	for (unsigned i = 0; i < profiles->len; i++) {
		const Profile *profile = profiles->pdata[i];

		for (unsigned j = 0; j < profile->limits->len; j++)
			g_ptr_array_add(limits,
					&g_array_index(profile->limits, struct profile_limit, j));
	}
	g_autoptr(Benchmarks) benchmarks = benchmarks_of_run(scope->run, error);

	if (!benchmarks)
		return NULL;
	g_autoptr(Figures) figures = figures_of_benchmarks(benchmarks);
	g_autofree bool *limit_met = g_new0(bool, limits->len);
	struct judge judge = { verdict, profiles, limits, limit_met, figures };

	if (!check_launches(&judge, scope, error))
		return NULL;
	if (!judge.saw_traces)
		check_without_traces(&judge);
	if (!scope->count && !check_machines(&judge, NULL, error))
		return NULL;
	check_benchmarks(&judge, benchmarks);
	insist_on_evidence(verdict);
	return g_steal_pointer(&verdict);
}

Verdict *check_run_is_idle(const Scope *scope, GError **error)
{
	g_autoptr(Verdict) verdict = verdict_new();

	for (unsigned i = 0; i < scope->count; i++) {
		struct launch *launch = scope->parts[i].launch;
		struct sweep_range range = scope->parts[i].range;

		if (!launch->ranks->len)
			continue;
		g_autoptr(Activity) activity = activity_of(launch, &range, error);
		g_autoptr(MosaicTotals) totals =
			activity ? mosaic_totals(launch, &range, error) : NULL;

		if (!totals)
			return NULL;
		check_idle(verdict, activity, totals);
	}
	if (!verdict->checks->len)
		check_idle(verdict, NULL, NULL);
	return g_steal_pointer(&verdict);
}
