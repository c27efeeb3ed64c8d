#include "analyzer/diagnose/lateness.h"

#include <string.h>

enum { PERIODS_WITHOUT_STEPS = 32 };

static void add_edge(Periods *periods, unsigned edge)
{
	if (edge > periods->edges[periods->count])
		periods->edges[++periods->count] = edge;
}

/* Equal numbers of the windows in which operations began, so that a long pause is one period. */
static void divide_without_steps(Periods *periods)
{
	const Timelines *timelines = periods->timelines;
	unsigned active[WINDOWS], count = 0;

	for (unsigned w = 0; w < WINDOWS; w++) {
		bool any = false;

		for (unsigned r = 0; r < timelines->launch->ranks->len && !any; r++)
			any = timelines->ranks[r].windows[w].long_gaps > 0;
		if (any)
			active[count++] = w;
	}
	periods->count = 0;
	periods->edges[0] = count ? active[0] + 1 : 0;
	for (unsigned p = 1; p <= PERIODS_WITHOUT_STEPS && count; p++)
		add_edge(periods, active[(count - 1) * p / PERIODS_WITHOUT_STEPS] + 1);
}

struct pause {
	double within_ns, before_ns; /* its parts in the period in which it ends, and before that */
};

/* Gaps that are long for a step and come in few of the steps. */
static struct pause pause_ending_in(const Periods *periods, const struct timeline *timeline,
				    unsigned period)
{
	const struct window *first = &timeline->windows[periods->edges[period]],
			    *end = &timeline->windows[periods->edges[period + 1]], *longest = first;
	double sum_ns = 0, count = 0, before_ns;
	bool is_pause;

	for (const struct window *window = first; window < end; window++)
		longest = window->longest_gap_ns > longest->longest_gap_ns ? window : longest;
	for (const struct window *window = first; window < end; window++) {
		if (2 * window->longest_gap_ns >= longest->longest_gap_ns) {
			sum_ns += window->long_gaps_ns;
			count += window->long_gaps;
		}
	}
	is_pause = longest->longest_gap_ns >= CHECKPOINT_NS &&
		   !(longest->longest_gap_ns < 10 * periods->step_ns);
	is_pause |= 3 * count <= periods->steps[period] &&
		    longest->longest_gap_ns > periods->step_ns / 2;
	before_ns = CLAMP(longest->longest_gap_before_ns -
				  (double)(longest - first) * periods->timelines->windows.width_ns,
			  0, sum_ns);
	return is_pause ? (struct pause){ sum_ns - before_ns, before_ns } : (struct pause){ 0 };
}

static double pause_ns(const Periods *periods, const struct timeline *timeline, unsigned period)
{
	return pause_ending_in(periods, timeline, period).within_ns +
	       (period + 1 < periods->count
			? pause_ending_in(periods, timeline, period + 1).before_ns
			: 0);
}

static void divide_by_steps(Periods *periods, const Steps *steps)
{
	const struct windows *windows = &periods->timelines->windows;

	for (unsigned i = 0; i < steps->stretches->len; i++) {
		const struct step_stretch *stretch =
			&g_array_index(steps->stretches, struct step_stretch, i);

		if (i == 0)
			periods->edges[0] =
				window_of(windows, stretch->end_ns - stretch->total_ns) + 1;
		add_edge(periods, window_of(windows, stretch->end_ns) + 1);
		if (periods->count)
			periods->steps[periods->count - 1] += stretch->steps;
	}
}

void periods_make(Periods *periods, const Timelines *timelines, const Steps *steps)
{
	*periods = (Periods){ timelines, .step_count = steps->count, .step_ns = steps->time.p50 };
	divide_by_steps(periods, steps);
	if (periods->count < FEWEST_PERIODS) {
		memset(periods->steps, 0, sizeof(periods->steps));
		divide_without_steps(periods);
	}
	for (unsigned p = 0; p < periods->count; p++)
		for (unsigned r = 0; r < timelines->launch->ranks->len; r++)
			periods->paused_ns[p] = MAX(periods->paused_ns[p],
						    pause_ns(periods, &timelines->ranks[r], p));
}

int64_t period_start_ns(const Periods *periods, unsigned period)
{
	return periods->timelines->windows.start_ns +
	       periods->edges[period] * periods->timelines->windows.width_ns;
}

static double whole_length_ns(const Periods *periods, unsigned period)
{
	return period_start_ns(periods, period + 1) - period_start_ns(periods, period);
}

double period_length_ns(const Periods *periods, unsigned period)
{
	return MAX(whole_length_ns(periods, period) - periods->paused_ns[period],
		   periods->timelines->windows.width_ns / 4.0);
}

double periods_length_ns(const Periods *periods, const struct spell *spell)
{
	double length_ns = 0;

	for (unsigned p = spell->first; p < spell->end; p++)
		length_ns += period_length_ns(periods, p);
	return length_ns;
}

struct spell periods_within(const Periods *periods, int64_t from_ns, int64_t to_ns)
{
	int64_t width_ns = periods->timelines->windows.width_ns;
	struct spell within = { 0, periods->count };

	while (within.first < within.end &&
	       period_start_ns(periods, within.first) < from_ns - width_ns)
		within.first++;
	while (within.end > within.first && period_start_ns(periods, within.end) - width_ns > to_ns)
		within.end--;
	return within;
}

double own_share(const Periods *periods, const struct timeline *timeline, unsigned period)
{
	double own_ns = whole_length_ns(periods, period);

	for (unsigned w = periods->edges[period]; w < periods->edges[period + 1]; w++)
		own_ns -= timeline->windows[w].busy_ns;
	if (periods->paused_ns[period])
		own_ns -= pause_ns(periods, timeline, period);
	return own_ns / period_length_ns(periods, period);
}

unsigned *pipeline_roles(const Timelines *timelines, const Steps *steps)
{
	unsigned *roles = g_new0(unsigned, timelines->launch->ranks->len);

	for (unsigned r = 0; r < timelines->launch->ranks->len; r++) {
		const uint64_t *messages = timelines->ranks[r].messages;

		for (int direction = 0; direction < DIRECTIONS; direction++)
			roles[r] |= (messages[direction] >= MAX(steps->count / 2, FEWEST_PERIODS))
				    << direction;
	}
	return roles;
}

bool has_one_role(const struct comm *comm, const unsigned *roles)
{
	const struct rank *first = NULL;

	for (int m = 0; m < comm->size; m++) {
		first = first ? first : comm->members[m];
		if (comm->members[m] && roles[comm->members[m]->index] != roles[first->index])
			return false;
	}
	return true;
}
