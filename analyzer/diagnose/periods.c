#include "analyzer/diagnose/lateness.h"

#include <math.h>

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

void periods_make(Periods *periods, const Timelines *timelines, const Steps *steps)
{
	const struct windows *windows = &timelines->windows;

	*periods = (Periods){ timelines, .step_ns = steps->time.p50 };
	for (unsigned i = 0; i < steps->stretches->len; i++) {
		const struct step_stretch *stretch = &g_array_index(steps->stretches, struct step_stretch, i);

		if (i == 0)
			periods->edges[0] = window_of(windows, stretch->end_ns - stretch->total_ns) + 1;
		add_edge(periods, window_of(windows, stretch->end_ns) + 1);
	}
	if (periods->count >= FEWEST_PERIODS)
		periods->steps_a_window = windows->width_ns / steps->time.p50;
	else
		divide_without_steps(periods);
}

int64_t period_start_ns(const Periods *periods, unsigned period)
{
	return periods->timelines->windows.start_ns +
	       periods->edges[period] * periods->timelines->windows.width_ns;
}

double period_length_ns(const Periods *periods, unsigned period)
{
	return period_start_ns(periods, period + 1) - period_start_ns(periods, period);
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
	double other_ns = 0;

	for (unsigned w = periods->edges[period]; w < periods->edges[period + 1]; w++) {
		const struct window *window = &timeline->windows[w];

		other_ns += window->busy_ns;
		if (3 * window->long_gaps <= periods->steps_a_window &&
		    window->longest_gap_ns > periods->step_ns / 2)
			other_ns += MIN(window->long_gaps_ns, periods->timelines->windows.width_ns);
	}
	return 1 - other_ns / period_length_ns(periods, period);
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
