/* The marker of a step is a kind of operation that comes once in it. Layers and microbatches repeat
 * more often, checkpoints and logging less, so it is the rarest regular collective that carries a
 * real part of the traffic: the gradients. Where that is a layer's, it is what stands next above
 * it: the loss's small reduction, the turn in a pipeline's messages, or a rhythm in its own times.
 * A period in the whole sequence would not survive varying sizes or a checkpoint. */
#include "analyzer/run/keys.h"
#include "analyzer/stats/recurrence.h"

#include <math.h>

enum { FEWEST_STEPS = 3, OFTEN = 8, LONGEST_RHYTHM = 256, FEWEST_REPEATS = 4, SMALL_SIZE = 1024 };

/* Of the run, the part that a marker must span. It comes after the same number of operations most
 * times or, where steps differ in that, often and at like intervals. */
#define LEAST_SPAN 0.5
#define MOST_SPREAD 1.5
#define REAL_PART 0.01

/* The first of the ranks whose traces lack the least. A dump or a sample has too few operations. */
static const struct rank *witness(const struct launch *launch)
{
	const struct rank *best = NULL;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		if (rank_fact(rank, "ends_in_dump") || rank_fact(rank, "sampled"))
			continue;
		if (!best || rank->last.operations / 2 > best->last.operations ||
		    (rank_is_whole(rank) && !rank_is_whole(best) && rank->last.operations))
			best = rank;
	}
	return best;
}

struct visitor steps_begin(const struct launch *launch)
{
	return recurrences_begin(witness(launch));
}

static bool keeps_time(const struct recurrence *kind)
{
	return sketch_percentile(&kind->intervals, 80) <=
	       MOST_SPREAD * sketch_percentile(&kind->intervals, 20);
}

static bool is_regular(const Recurrences *all, const struct recurrence *kind)
{
	uint64_t intervals = kind->intervals.count;

	return intervals + 1 >= FEWEST_STEPS && sketch_percentile(&kind->intervals, 50) > 0 &&
	       kind->last_ns - kind->first_ns >= LEAST_SPAN * (all->last_ns - all->first_ns) &&
	       (2 * kind->like_distances >= intervals || (intervals >= OFTEN && keeps_time(kind)));
}

static int rarest_first(const void *left, const void *right)
{
	const struct recurrence *a = *(struct recurrence *const *)left,
				*b = *(struct recurrence *const *)right;

	if (a->intervals.count != b->intervals.count)
		return ORDER(a->intervals.count, b->intervals.count);
	return ORDER(b->size, a->size);
}

static bool is_rarer(const struct recurrence *kind, const struct recurrence *other)
{
	return !other || kind->intervals.count + 2 < other->intervals.count;
}

static double bytes_of(const struct recurrence *kind)
{
	return (double)kind->size * (kind->intervals.count + 1);
}

static bool is_real(const struct recurrence *kind, double real_bytes)
{
	return kind->size >= SMALL_SIZE && bytes_of(kind) >= real_bytes;
}

/* `regular` is rarest first. With `real_bytes` 0, of the sequences of messages. */
static struct recurrence *rarest(GPtrArray *regular, double real_bytes, uint64_t fewest)
{
	for (unsigned k = 0; k < regular->len; k++) {
		struct recurrence *kind = regular->pdata[k];

		if (kind->intervals.count >= fewest &&
		    (real_bytes ? is_real(kind, real_bytes) : kind->is_sequence))
			return kind;
	}
	return NULL;
}

/* Whether `real` pauses for seconds as often as `small` comes: a checkpoint and its barrier. */
static bool marks_checkpoints(const struct recurrence *small, const struct recurrence *real)
{
	double pause_ns = sketch_percentile(
		&real->intervals, 100 - 70.0 * small->intervals.count / real->intervals.count);

	return pause_ns > MAX(CHECKPOINT_NS, 10 * sketch_percentile(&real->intervals, 20));
}

static struct recurrence *loss_above(GPtrArray *regular, const struct recurrence *real,
				     double real_bytes)
{
	struct recurrence *small = NULL;

	for (unsigned k = 0; k < regular->len; k++) {
		struct recurrence *kind = regular->pdata[k];

		if (kind->func != NT_ALL_REDUCE || is_real(kind, real_bytes) ||
		    (real && is_rarer(real, kind)))
			continue;
		if (kind->intervals.count >= OFTEN || (real && !keeps_time(real)))
			small = kind;
	}
	return small && real && is_rarer(small, real) && marks_checkpoints(small, real) ? NULL
											: small;
}

/* `alone` is set if nothing else agrees with it. */
static struct recurrence *choose_marker(Recurrences *all, bool *alone)
{
	g_autoptr(GPtrArray) regular = g_ptr_array_new();
	struct recurrence *real, *small, *turn;
	double real_bytes = 1;

	g_ptr_array_sort(all->all, rarest_first);
	for (unsigned k = 0; k < all->all->len; k++) {
		real_bytes += REAL_PART * bytes_of(all->all->pdata[k]);
		if (is_regular(all, all->all->pdata[k]))
			g_ptr_array_add(regular, all->all->pdata[k]);
	}
	real = rarest(regular, real_bytes, OFTEN);
	real = real ? real : rarest(regular, real_bytes, 0);
	small = loss_above(regular, real, real_bytes);
	turn = rarest(regular, 0, FEWEST_STEPS);
	*alone = !small && !turn;
	real = small && is_rarer(small, real) ? small : real;
	return turn && is_rarer(turn, real) ? turn : real;
}

static double roughness(const GArray *rhythm, unsigned lag)
{
	const float *beats = (const float *)rhythm->data;
	double sum = 0;

	for (unsigned i = lag; i < rhythm->len; i++)
		sum += MIN(fabsf(beats[i] - beats[i - lag]), 2);
	return sum / (rhythm->len - lag);
}

/* Buckets of one size mark no step, but the forward pass between them repeats in their times. */
static unsigned beats_a_step(const struct recurrence *marker)
{
	const GArray *rhythm = marker->rhythm;
	double rough = rhythm->len > 1 ? roughness(rhythm, 1) : 0;

	for (unsigned lag = 2; lag <= MIN(rhythm->len / FEWEST_REPEATS, LONGEST_RHYTHM); lag++)
		if (roughness(rhythm, lag) < rough / 3 && rough * lag > 1 &&
		    !marks_checkpoints(
			    &(struct recurrence){ .intervals.count =
							  marker->intervals.count / lag },
			    marker))
			return lag;
	return 1;
}

static void take_steps(Steps *steps, const struct recurrence *marker, unsigned beats)
{
	struct sketch times = { 0 };
	struct step_stretch sum = { 0 };

	steps->count = (marker->intervals.count + 1) / beats;
	for (unsigned i = 0; i < marker->stretches->len; i++) {
		const struct step_stretch *stretch =
			&g_array_index(marker->stretches, struct step_stretch, i);

		sum = (struct step_stretch){ stretch->end_ns, sum.steps + stretch->steps,
					     sum.total_ns + stretch->total_ns };
		if (sum.steps % beats)
			continue;
		sum.steps /= beats;
		sketch_add(&times, sum.total_ns / sum.steps);
		g_array_append_val(steps->stretches, sum);
		sum = (struct step_stretch){ 0 };
	}
	steps->time = sketch_distribution(beats > 1 ? &times : &marker->intervals);
	sketch_clear(&times);
}

Steps *steps_end(void *data)
{
	g_autoptr(Recurrences) all = data;
	Steps *steps = g_new(Steps, 1);
	bool alone;
	const struct recurrence *marker = choose_marker(all, &alone);

	*steps = (Steps){ 0, sketch_distribution(&(struct sketch){ 0 }),
			  g_array_new(FALSE, FALSE, sizeof(struct step_stretch)) };
	if (marker)
		take_steps(steps, marker,
			   alone && all->all_timed && all->delay_ns ? beats_a_step(marker) : 1);
	return steps;
}

void steps_free(Steps *steps)
{
	g_array_unref(steps->stretches);
	g_free(steps);
}
