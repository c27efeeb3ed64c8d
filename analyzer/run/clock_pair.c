#include "analyzer/run/clock_pair.h"

#include "analyzer/run/keys.h"
#include "analyzer/run/quantile.h"

#include <math.h>
#include <stdlib.h>

#define SLOT_NS (SECOND_NS / 32)
#define MEMORY_NS (60 * SECOND_NS)
#define GREATEST_DRIFT 200e-6
#define USEFUL_DRIFT_ERROR 10e-6

/* Collectives within this factor of the smallest are as good as it. */
enum { LIKE_SIZE = 16, TINY_SIZE = 4096, ENOUGH = 3 };

void pair_see_collective(struct clock_pair *pair, const struct sighting sides[2], uint64_t size)
{
	int64_t at_ns = sides[0].end_ns;
	struct pair_slot *slot = &pair->slots[at_ns / SLOT_NS % PAIR_SLOTS];

	size = MAX(size, TINY_SIZE);
	if (slot->size && at_ns - slot->at_ns < MEMORY_NS &&
	    (slot->size * LIKE_SIZE < size ||
	     (slot->size <= size && at_ns - slot->at_ns < SLOT_NS)))
		return;
	*slot = (struct pair_slot){ at_ns,
				    sides[1].end_ns - at_ns,
				    { at_ns - sides[0].start_ns,
				      sides[1].end_ns - sides[1].start_ns },
				    size };
	pair->changed = true;
}

void pair_see_message(struct clock_pair *pair, const struct sighting sides[2], int sender)
{
	int64_t at_ns = sides[0].end_ns, bound_ns = sides[!sender].end_ns - sides[sender].start_ns;
	struct pair_bound *slot = &pair->bounds[sender][at_ns / SECOND_NS % BOUND_SLOTS];

	if (slot->at_ns / SECOND_NS != at_ns / SECOND_NS || bound_ns < slot->bound_ns)
		*slot = (struct pair_bound){ at_ns, bound_ns };
	pair->changed = true;
}

static int by_time(const void *a, const void *b)
{
	return ORDER(((const struct pair_slot *)a)->at_ns, ((const struct pair_slot *)b)->at_ns);
}

/* The recent ones among the smallest, oldest first. */
static unsigned choose_slots(const struct clock_pair *pair, struct pair_slot *chosen)
{
	double sizes[PAIR_SLOTS];
	int64_t newest_ns = 0;
	unsigned count = 0, kept = 0;

	for (unsigned i = 0; i < PAIR_SLOTS; i++)
		newest_ns = MAX(newest_ns, pair->slots[i].at_ns);
	for (const struct pair_slot *slot = pair->slots; slot < pair->slots + PAIR_SLOTS; slot++) {
		if (slot->size && newest_ns - slot->at_ns < MEMORY_NS) {
			sizes[count] = slot->size;
			chosen[count++] = *slot;
		}
	}
	sort_ascending(sizes, count);
	for (unsigned i = 0; i < count; i++)
		if (chosen[i].size <= LIKE_SIZE * sizes[MIN(ENOUGH, count) - 1])
			chosen[kept++] = chosen[i];
	qsort(chosen, kept, sizeof(*chosen), by_time);
	return kept;
}

/* The differences of the ends, relative to the first slot's and with the drift taken out. */
static void level(const struct clock_pair *pair, const struct pair_slot *slots, unsigned count,
		  double drift, double *values)
{
	for (unsigned i = 0; i < count; i++)
		values[i] = (slots[i].ends_apart_ns - slots[0].ends_apart_ns) -
			    drift * (slots[i].at_ns - pair->tie.at_ns);
}

static double scatter(double *values, unsigned count)
{
	double middle = quantile(values, count, 0.5);

	for (unsigned i = 0; i < count; i++)
		values[i] = fabs(values[i] - middle);
	return 1.5 * quantile(values, count, 0.5);
}

/* The median slope between slots half the window apart. Kept only if the noise allows. */
static void fit_drift(struct clock_pair *pair, const struct pair_slot *slots, unsigned count)
{
	double values[PAIR_SLOTS], drift, span_ns = slots[count - 1].at_ns - slots[0].at_ns;
	unsigned half = (count + 1) / 2;

	if (count < ENOUGH)
		return;
	for (unsigned i = 0; i + half < count; i++)
		values[i] = (double)(slots[i + half].ends_apart_ns - slots[i].ends_apart_ns) /
			    MAX(slots[i + half].at_ns - slots[i].at_ns, 1);
	drift = quantile(values, count - half, 0.5);
	level(pair, slots, count, drift, values);
	if (fabs(drift) < GREATEST_DRIFT &&
	    4 * MAX(scatter(values, count), 500) / sqrt(count) < USEFUL_DRIFT_ERROR * span_ns)
		pair->tie.drift = drift;
}

static void fit_collectives(struct clock_pair *pair, const struct pair_slot *slots, unsigned count)
{
	double values[PAIR_SLOTS], low = -INFINITY, high = INFINITY, shortest = INFINITY, offset;

	pair->tie.at_ns = slots[count - 1].at_ns;
	fit_drift(pair, slots, count);
	level(pair, slots, count, pair->tie.drift, values);
	for (unsigned i = 0; i < count; i++) {
		low = MAX(low, values[i] - slots[i].durations_ns[1]);
		high = MIN(high, values[i] + slots[i].durations_ns[0]);
		shortest = MIN(shortest, MIN(slots[i].durations_ns[0], slots[i].durations_ns[1]));
	}
	offset = quantile(values, count, 0.5);
	if (low <= high)
		offset = CLAMP(offset, low, high);
	pair->tie.offset_ns = slots[0].ends_apart_ns + (int64_t)offset;
	/* A host that always waits leaves one bound loose, but ends differ by less than a transfer.
	 */
	pair->tie.error_ns = MIN(MAX(fabs(offset - low), fabs(high - offset)), shortest);
	pair->tie.known = true;
	pair->tie.settled = count >= ENOUGH && pair->tie.at_ns - slots[0].at_ns >= 2 * SECOND_NS;
}

static void fit_messages(struct clock_pair *pair)
{
	int64_t tightest_ns[2] = { INT64_MAX, INT64_MAX }, newest_ns = 0;

	for (int sender = 0; sender < 2; sender++)
		for (unsigned i = 0; i < BOUND_SLOTS; i++)
			newest_ns = MAX(newest_ns, pair->bounds[sender][i].at_ns);
	for (int sender = 0; sender < 2; sender++)
		for (const struct pair_bound *b = pair->bounds[sender];
		     b < pair->bounds[sender] + BOUND_SLOTS; b++)
			if (b->at_ns && newest_ns - b->at_ns < MEMORY_NS)
				tightest_ns[sender] =
					MIN(tightest_ns[sender],
					    b->bound_ns + (int64_t)(GREATEST_DRIFT / 4 *
								    (newest_ns - b->at_ns)));
	if (tightest_ns[0] == INT64_MAX || tightest_ns[1] == INT64_MAX)
		return;
	pair->tie.at_ns = newest_ns;
	pair->tie.offset_ns = tightest_ns[0] / 2 - tightest_ns[1] / 2;
	pair->tie.error_ns = ABS(tightest_ns[0] / 2 + tightest_ns[1] / 2);
	pair->tie.known = true;
}

void pair_fit(struct clock_pair *pair)
{
	struct pair_slot slots[PAIR_SLOTS];
	unsigned count = choose_slots(pair, slots);

	if (count)
		fit_collectives(pair, slots, count);
	else
		fit_messages(pair);
	pair->changed = false;
}
