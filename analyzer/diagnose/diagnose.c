#include "analyzer/diagnose/diagnose.h"

#include "analyzer/diagnose/cite.h"
#include "analyzer/diagnose/hang.h"
#include "analyzer/diagnose/mismatch.h"
#include "analyzer/diagnose/slowness.h"
#include "analyzer/run/keys.h"
#include "analyzer/run/limits.h"
#include "analyzer/text/units.h"

#include <math.h>

enum { TAILS, SLIPS, MISMATCHES, EXCHANGE_PAIRS, TIMELINES, SLOW_LINKS, STEPS, VISITORS };

static bool sees_the_end(const struct launch *launch, const struct sweep_range *range)
{
	return launch->ranks->len && range->to_ns >= launch->end_ns &&
	       !rank_fact(launch->ranks->pdata[0], "extracted_end");
}

/* A hang that lasts into the range is only understood from where it began. */
static struct sweep_range with_start_of_hang(const struct launch *launch, struct sweep_range range)
{
	for (unsigned r = 0;
	     r < launch->ranks->len && sees_the_end(launch, &range) && range.from_ns != INT64_MIN;
	     r++) {
		GArray *open = ((struct rank *)launch->ranks->pdata[r])->open_operations;

		for (unsigned i = 0; i < open->len; i++)
			range.from_ns =
				MIN(range.from_ns,
				    MAX(g_array_index(open, struct nt_operation, i).issue_ns, 0) -
					    CLOCK_SLACK_NS);
	}
	return range;
}

static struct windows windows_between(int64_t start_ns, int64_t end_ns)
{
	return (struct windows){ start_ns, (end_ns - start_ns) / (WINDOWS - 1) + 1 };
}

/* Over the time in which anything happened: a long hang must not crowd out the steps before it. The
 * aligned clock is the first rank's. */
static struct windows windows_over(const struct launch *launch, const struct sweep_range *range)
{
	if (!launch->ranks->len)
		return windows_between(0, 0);

	const struct rank *first = launch->ranks->pdata[0];
	int64_t start_ns = first->start_ns, end_ns = start_ns;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];
		int64_t active_ns = rank->last.last_activity_ns > 0
					    ? MIN(rank->last.last_activity_ns, rank->end_ns)
					    : rank->end_ns;

		end_ns = MAX(
			end_ns,
			active_ns - (rank->clock_index == first->clock_index ? 0 : CLOCK_SLACK_NS));
	}
	start_ns = CLAMP(range->from_ns, start_ns, end_ns);
	return windows_between(start_ns, CLAMP(range->to_ns, start_ns, end_ns));
}

static void note(Diagnosis *diagnosis, const char *sentence)
{
	g_ptr_array_add(diagnosis->notes, g_strdup(sentence));
}

static void say_what_cannot_be_told(Diagnosis *diagnosis, const struct tail *tails)
{
	const struct launch *launch = diagnosis->launch;
	bool timed = false;

	for (unsigned r = 0; r < launch->ranks->len; r++)
		timed |= tails[r].had_gpu_times;
	limits_of_data(launch, diagnosis->notes);
	limits_of_recording(launch, diagnosis->notes);
	if (!launch->ranks->len || rank_fact(launch->ranks->pdata[0], "ends_in_dump"))
		return;
	if (!timed)
		note(diagnosis,
		     "Without GPU times, a slow or stuck GPU cannot be told from its victims, and "
		     "a hang in which every rank issued the same calls may look like an idle job.");
	if (isnan(diagnosis->clock_error_ns))
		note(diagnosis, timed ? "No collective ties some hosts' clocks together, so times "
					"on different hosts may be off."
				      : "Nothing ties the hosts' clocks together, so a late rank "
					"is found only among those of its own host.");
	if (!diagnosis->steps->count && timed)
		note(diagnosis, "The operations do not repeat in steps, so only a lasting share of "
				"lost time counts as slowness.");
}

static int cause_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left,
			     *b = *(struct finding *const *)right;

	if (a->severity != b->severity)
		return (int)b->severity - (int)a->severity;
	if (a->lost_ns != b->lost_ns)
		return ORDER(b->lost_ns, a->lost_ns);
	return ORDER(a->since_ns, b->since_ns);
}

static void judge(Diagnosis *diagnosis, const struct visitor *visitors,
		  const struct clock_report *clocks, bool with_the_end)
{
	const struct launch *launch = diagnosis->launch;
	struct tail *tails = tails_end(visitors[TAILS].data, clocks);
	g_autoptr(Slips) slips = visitors[SLIPS].data;
	g_autoptr(Timelines) timelines = visitors[TIMELINES].data;
	g_autofree int64_t *mismatch_ns = g_new0(int64_t, launch->comms->len + 1);

	for (unsigned c = 0; c < launch->clocks; c++)
		diagnosis->clock_error_ns =
			isnan(clocks[c].error_ns)
				? NAN
				: MAX(clocks[c].error_ns, diagnosis->clock_error_ns);
	diagnosis->steps = steps_end(visitors[STEPS].data);
	mismatches_end(visitors[MISMATCHES].data, tails, slips, diagnosis->findings, mismatch_ns);
	exchange_pairs_end(visitors[EXCHANGE_PAIRS].data, diagnosis->findings, mismatch_ns);
	if (with_the_end) {
		g_autoptr(Waits) waits =
			waits_find(launch, tails, mismatch_ns, diagnosis->steps->time.p50);

		explain_hang(waits, diagnosis);
	}
	find_stragglers(timelines, diagnosis->steps, diagnosis->findings);
	slow_links_end(visitors[SLOW_LINKS].data, diagnosis->findings);
	find_longest_pause(timelines, diagnosis->steps, diagnosis->findings);
	say_what_cannot_be_told(diagnosis, tails);
	tails_free(tails);

	g_ptr_array_sort(diagnosis->findings, cause_first);
	context_cite(launch, diagnosis->findings);
}

static Diagnosis *diagnose_over(struct launch *launch, const struct sweep_range *wanted,
				struct windows windows, GError **error)
{
	struct sweep_range range = with_start_of_hang(launch, *wanted);
	g_autofree struct clock_report *clocks = g_new0(struct clock_report, launch->clocks + 1);
	const struct visitor visitors[VISITORS] = {
		[TAILS] = tails_begin(launch),
		[SLIPS] = slips_begin(launch),
		[MISMATCHES] = mismatches_begin(launch),
		[EXCHANGE_PAIRS] = exchange_pairs_begin(launch),
		[TIMELINES] = timelines_begin(launch, &windows),
		[SLOW_LINKS] = slow_links_begin(launch, &windows),
		[STEPS] = steps_begin(launch),
	};

	/* After a failure the visitors lack rows, and under --mpi whole ranks. */
	if (!sweep(launch, &range, visitors, VISITORS, clocks, error)) {
		for (unsigned v = 0; v < VISITORS; v++)
			visitors[v].kind->free(visitors[v].data);
		return NULL;
	}

	Diagnosis *diagnosis = g_new(Diagnosis, 1);

	*diagnosis = (Diagnosis){ launch, findings_new(), g_ptr_array_new(),
				  .notes = g_ptr_array_new_with_free_func(g_free) };
	judge(diagnosis, visitors, clocks, sees_the_end(launch, wanted));
	return diagnosis;
}

Diagnosis *diagnose(struct launch *launch, const struct sweep_range *range, GError **error)
{
	struct windows windows = windows_over(launch, range);
	Diagnosis *diagnosis = diagnose_over(launch, range, windows, error);
	GArray *stretches = diagnosis ? diagnosis->steps->stretches : NULL;

	if (!stretches || !stretches->len)
		return diagnosis;

	const struct step_stretch *first = &g_array_index(stretches, struct step_stretch, 0);
	int64_t start_ns = first->end_ns - 2 * first->total_ns,
		end_ns = first[stretches->len - 1].end_ns + first->total_ns;

	/* After a start-up far longer than the steps, they fall in too few windows. */
	if (end_ns - start_ns > windows.width_ns * (WINDOWS / 8))
		return diagnosis;
	diagnosis_free(diagnosis);
	return diagnose_over(launch, range, windows_between(start_ns, end_ns), error);
}

void diagnosis_free(Diagnosis *diagnosis)
{
	g_ptr_array_unref(diagnosis->findings);
	g_ptr_array_unref(diagnosis->standings);
	g_ptr_array_unref(diagnosis->notes);
	steps_free(diagnosis->steps);
	g_free(diagnosis);
}
