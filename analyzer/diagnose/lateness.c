#include "analyzer/diagnose/lateness.h"

#include <math.h>

/* Members of one communicator that can be compared, over the periods in which all were at work. */
struct panel {
	const Periods *periods;
	const struct comm *comm;
	unsigned count;
	struct panelist {
		const struct timeline *timeline;
		const struct share *share;
		int comm_rank;
	} * members;
	struct spell seen;
};

typedef double measure_fn(const Periods *periods, const struct panelist *member, unsigned period);

static double sum_over(const Periods *periods, const float *values, size_t stride, unsigned period)
{
	double sum = 0;

	for (unsigned w = periods->edges[period]; w < periods->edges[period + 1]; w++)
		sum += values[w * stride];
	return sum / period_length_ns(periods, period);
}
#define SUM_OF(field)                                                                              \
	sum_over(periods, &member->timeline->windows->field,                                       \
		 sizeof(struct window) / sizeof(float), period)

static double own_time(const Periods *periods, const struct panelist *member, unsigned period)
{
	return own_share(periods, member->timeline, period);
}

static double time_here(const Periods *periods, const struct panelist *member, unsigned period)
{
	return sum_over(periods, member->share->kernel_ns, 1, period);
}

static double time_elsewhere(const Periods *periods, const struct panelist *member, unsigned period)
{
	return SUM_OF(kernel_ns) - time_here(periods, member, period);
}

static double load(const Periods *periods, const struct panelist *member, unsigned period)
{
	return SUM_OF(load);
}

/* How long before the last member it issues, as a share of a step. */
static double lead(const Periods *periods, const struct panelist *member, unsigned period)
{
	double sum = 0, weight = 0;

	for (unsigned w = periods->edges[period]; w < periods->edges[period + 1]; w++) {
		sum += member->share->lead[w];
		weight += member->share->weight[w];
	}
	return weight ? sum / weight / periods->step_ns : 0;
}

/* A row of periods for each member: how far it is above the median of the others. `usual`, unless
 * NULL, gets a like table of those medians. */
static double *excesses(const struct panel *panel, measure_fn *measure, double *usual)
{
	unsigned periods = panel->seen.end - panel->seen.first;
	g_autofree double *values = g_new(double, panel->count);
	g_autofree double *medians = g_new0(double, panel->count);
	size_t cells = (size_t)panel->count * periods;
	double *table = g_new(double, cells);

	for (unsigned p = 0; p < periods; p++) {
		for (unsigned m = 0; m < panel->count; m++)
			values[m] =
				measure(panel->periods, &panel->members[m], panel->seen.first + p);
		medians_of_others(values, panel->count, medians);
		for (size_t m = 0; m < panel->count; m++) {
			table[m * periods + p] = values[m] - medians[m];
			if (usual)
				usual[m * periods + p] = medians[m];
		}
	}
	return table;
}

/* The typical member's: a straggler's own varies with it. */
static double pooled_noise(const struct panel *panel, const double *table)
{
	size_t periods = panel->seen.end - panel->seen.first;
	unsigned asked = MIN(panel->count, 32);
	g_autofree double *noises = g_new(double, asked);

	for (unsigned i = 0; i < asked; i++)
		noises[i] = noise_of(table + (size_t)i * panel->count / asked * periods, periods);
	return quantile(noises, asked, 0.5);
}

/* Own time for each unit of surplus load. Each member's changes over time tell it best, since a
 * straggler cannot bias them; where loads never change, only the members' differences can. */
static double cost_of_load(const double *own, const double *surplus, size_t members, size_t periods)
{
	double changes[2] = { 0 }, all[2] = { 0 };

	for (size_t cell = 0; cell < members * periods; cell++) {
		double more_load = cell % periods ? surplus[cell] - surplus[cell - 1] : 0;

		changes[0] += more_load * more_load;
		changes[1] += more_load ? more_load * (own[cell] - own[cell - 1]) : 0;
		all[0] += MAX(surplus[cell], 0) * surplus[cell];
		all[1] += MAX(surplus[cell], 0) * own[cell];
	}
	if (changes[0] > all[0] / 2)
		return changes[1] / changes[0];
	return all[0] ? all[1] / all[0] : 0;
}

static double *surplus_loads(const struct panel *panel)
{
	size_t cells = (size_t)panel->count * (panel->seen.end - panel->seen.first);
	g_autofree double *usual = g_new(double, cells);
	double *surplus = excesses(panel, load, usual);

	for (size_t cell = 0; cell < cells; cell++)
		surplus[cell] = usual[cell] > 0 ? surplus[cell] / usual[cell] : 0;
	return surplus;
}

/* More tokens for a rank's experts are more work, not a fault. */
static void allow_for_load(const struct panel *panel, double *own, const double *usual_own)
{
	size_t periods = panel->seen.end - panel->seen.first, cells = panel->count * periods;
	g_autofree double *surplus = surplus_loads(panel);
	double cost = MAX(cost_of_load(own, surplus, panel->count, periods), 0);
	for (size_t cell = 0; cell < cells; cell++) {
		double margin = surplus[cell] > 0 ? 1.3 : 1;

		own[cell] -= MIN(margin * cost, 2 * MAX(usual_own[cell], 0)) * surplus[cell];
	}
}

static bool is_used_in_every_layer(const Periods *periods, const struct panelist *member)
{
	uint64_t uses = member->share->timed + member->share->untimed;

	for (unsigned c = 0; c < member->timeline->rank->memberships->len; c++) {
		const struct share *other = member->timeline->shares[c];

		if (other && other->timed + other->untimed > uses)
			return false;
	}
	return uses >= 8 * MAX(periods->step_count, 1);
}

static struct laggard laggard_of(const struct panel *panel, unsigned member,
				 const struct spell *spell, double level)
{
	const struct panelist *panelist = &panel->members[member];
	struct spell whole = { spell->first + panel->seen.first, spell->end + panel->seen.first,
			       level };

	return (struct laggard){
		panelist->timeline->rank,
		panel->comm,
		panelist->comm_rank,
		whole,
		panel->seen,
		level * periods_length_ns(panel->periods, &whole),
		.in_every_layer = is_used_in_every_layer(panel->periods, panelist),
		.serves = level > 0.5 && panelist->share->own_broadcasts >= FEWEST_PERIODS,
	};
}

/* A gross slowdown that begins just before the end needs a step less. */
static bool lasts(const double *excess, unsigned periods, double noise, struct spell *spell)
{
	return spell_find(excess, periods, LEAST_SHARE, noise, FEWEST_PERIODS, spell) ||
	       (spell_find(excess, periods, 0.25, 5 * noise, FEWEST_PERIODS - 1, spell) &&
		spell->first && spell->end == periods);
}

static void judge_by_gpu_times(const struct panel *panel, GArray *laggards)
{
	size_t periods = panel->seen.end - panel->seen.first;
	g_autofree double *usual_own = g_new(double, panel->count *periods);
	g_autofree double *own = excesses(panel, own_time, usual_own);
	g_autofree double *here = NULL, *elsewhere = NULL;
	double noise;

	allow_for_load(panel, own, usual_own);
	noise = pooled_noise(panel, own);
	for (unsigned m = 0; m < panel->count; m++) {
		struct laggard laggard;
		struct spell spell;
		double others_wait;

		if (!lasts(own + m * periods, periods, noise, &spell))
			continue;
		here = here ? here : excesses(panel, time_here, NULL);
		elsewhere = elsewhere ? elsewhere : excesses(panel, time_elsewhere, NULL);
		others_wait = -spell_level(here + m * periods, &spell);
		laggard = laggard_of(panel, m, &spell, MIN(spell.level, others_wait));
		laggard.waits_elsewhere =
			spell_level(elsewhere + m * periods, &spell) > LEAST_SHARE / 2;
		if (others_wait >= LEAST_SHARE * 3 / 4 &&
		    laggard.lost_ns > panel->members[!m].share->doubt_ns *
					      (double)(spell.end - spell.first) / periods)
			g_array_append_val(laggards, laggard);
	}
}

static void judge_by_issue_times(const struct panel *panel, GArray *laggards)
{
	size_t periods = panel->seen.end - panel->seen.first;
	g_autofree double *late = excesses(panel, lead, NULL), *surplus = surplus_loads(panel);
	double noise = pooled_noise(panel, late);

	for (size_t cell = 0; cell < panel->count * periods; cell++)
		late[cell] = -late[cell];
	for (unsigned m = 0; m < panel->count; m++) {
		struct laggard laggard;
		struct spell spell;

		/* A host that is more than a step behind another is only less far ahead of its GPU.
		 */
		if (!spell_find(late + m * periods, periods, 2 * LEAST_SHARE, noise, FEWEST_PERIODS,
				&spell) ||
		    spell.level > 1 || spell_level(surplus + m * periods, &spell) > spell.level / 2)
			continue;
		laggard = laggard_of(panel, m, &spell, spell.level);
		laggard.by_issue_times = true;
		g_array_append_val(laggards, laggard);
	}
}

static const struct timeline *timeline_of(const Periods *periods, const struct rank *rank)
{
	return &periods->timelines->ranks[rank->index];
}

bool has_all_its_times(const struct rank *rank)
{
	return !rank->last.dropped_operations && !rank->last.dropped_events &&
	       !rank_damaged_frames(rank) && !rank->missing_segments && !rank_fact(rank, "sampled");
}

void laggards_by_gpu_times(const Periods *periods, const struct comm *comm, const unsigned *roles,
			   GArray *laggards)
{
	g_autofree struct panelist *members = g_new(struct panelist, comm->size);
	struct panel panel = { periods, comm, 0, members };
	int64_t from_ns = 0, to_ns = INT64_MAX;

	for (int m = 0; m < comm->size && (m || has_one_role(comm, roles)); m++) {
		const struct timeline *timeline =
			comm->members[m] ? timeline_of(periods, comm->members[m]) : NULL;
		const struct share *share = timeline ? timeline_share(timeline, comm) : NULL;

		if (!share || share->timed < FEWEST_PERIODS || !has_all_its_times(timeline->rank))
			continue;
		members[panel.count++] = (struct panelist){ timeline, share, m };
		from_ns = MAX(from_ns, share->first_ns);
		to_ns = MIN(to_ns, timeline->last_ns);
	}
	panel.seen = periods_within(periods, from_ns, to_ns);
	if (panel.count > 1 && panel.seen.end - panel.seen.first >= FEWEST_PERIODS)
		judge_by_gpu_times(&panel, laggards);
}

static bool is_loosely_tied(const Periods *periods, const struct share *share)
{
	return share->unaligned || share->clock_error_ns > LEAST_SHARE * periods->step_ns;
}

/* Where hosts' clocks are not tied well, only the members on one clock can be compared. */
void laggards_by_issue_times(const Periods *periods, const struct comm *comm, const unsigned *roles,
			     GArray *laggards)
{
	g_autofree struct panelist *members = g_new(struct panelist, comm->size);
	g_autofree bool *judged = g_new0(bool, comm->size);

	for (int first = 0;
	     first < comm->size && !isnan(periods->step_ns) && periods->count >= FEWEST_PERIODS &&
	     (first || has_one_role(comm, roles));
	     first++) {
		struct panel panel = { periods, comm, 0, members, { 0, periods->count } };

		for (int m = first;
		     m < comm->size && comm->members[first] && !(m == first && judged[m]); m++) {
			const struct timeline *timeline =
				comm->members[m] ? timeline_of(periods, comm->members[m]) : NULL;
			const struct share *share =
				timeline ? timeline_share(timeline, comm) : NULL;

			if (!share || !share->lead || share->timed > share->untimed ||
			    rank_fact(timeline->rank, "imported_from") ||
			    (is_loosely_tied(periods, share) &&
			     timeline->rank->clock_index != comm->members[first]->clock_index))
				continue;
			members[panel.count++] = (struct panelist){ timeline, share, m };
			judged[m] = true;
		}
		if (panel.count > 1)
			judge_by_issue_times(&panel, laggards);
	}
}
