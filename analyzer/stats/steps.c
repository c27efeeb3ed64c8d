/* The marker of a step is a kind of operation that comes once in it. Layers and microbatches repeat
 * more often, checkpoints and logging less, so it is the rarest regular collective that carries a
 * real part of the traffic: the gradients. Where that is a layer's, as with sharded models, it is
 * the small reduction next above it: the loss. A period in the whole sequence would not survive
 * varying sizes or a checkpoint. */
#include "analyzer/stats/steps.h"

#include <math.h>

enum { MOST_KINDS = 512, MOST_STRETCHES = 4096, FEWEST_STEPS = 3 };

/* Of the run, the part that a marker must span. It comes after the same number of operations most
 * times or, where steps differ in that, often and at like intervals. */
#define LEAST_SPAN 0.5
#define MOST_SPREAD 1.5
#define OFTEN 8

#define REAL_PART 0.01

struct kind {
	uint64_t key;
	uint64_t size;
	unsigned func;
	int64_t first_ns, last_ns;
	uint64_t last_id, last_distance, like_distances;
	struct sketch intervals;
	GArray *stretches;
	uint64_t steps_a_stretch;
};

struct finder {
	const struct rank *rank;
	GHashTable *by_key;
	GPtrArray *kinds;
	int64_t first_ns, last_ns;
};

static void kind_free(void *data)
{
	struct kind *kind = data;

	sketch_clear(&kind->intervals);
	g_clear_pointer(&kind->stretches, g_array_unref);
	g_free(kind);
}

static struct kind *kind_of(struct finder *finder, const struct op_shape *shape)
{
	const struct nt_operation *keys = &shape->keys;
	uint64_t key =
		(((shape->size * 31 + keys->comm) * 0x9e3779b97f4a7c15u + keys->func) * 65537 +
		 keys->peer) *
			0x9e3779b97f4a7c15u >>
		16;
	struct kind *kind = g_hash_table_lookup(finder->by_key, &key);

	if (kind || finder->kinds->len == MOST_KINDS || !shape->counted)
		return shape->counted ? kind : NULL;
	kind = g_new(struct kind, 1);
	*kind = (struct kind){ key, shape->size, keys->func,
			       .stretches = g_array_new(FALSE, TRUE, sizeof(struct step_stretch)),
			       .steps_a_stretch = 1 };
	g_hash_table_add(finder->by_key, kind);
	g_ptr_array_add(finder->kinds, kind);
	return kind;
}

static void halve_stretches(struct kind *kind)
{
	struct step_stretch *all = (struct step_stretch *)kind->stretches->data;

	for (size_t i = 0; i < MOST_STRETCHES / 2; i++)
		all[i] = (struct step_stretch){ all[2 * i + 1].end_ns,
						all[2 * i].steps + all[2 * i + 1].steps,
						all[2 * i].total_ns + all[2 * i + 1].total_ns };
	g_array_set_size(kind->stretches, MOST_STRETCHES / 2);
	kind->steps_a_stretch *= 2;
}

static void add_interval(struct kind *kind, int64_t end_ns)
{
	GArray *stretches = kind->stretches;
	struct step_stretch *last;

	if (!stretches->len ||
	    g_array_index(stretches, struct step_stretch, stretches->len - 1).steps ==
		    kind->steps_a_stretch) {
		if (stretches->len == MOST_STRETCHES)
			halve_stretches(kind);
		g_array_set_size(stretches, stretches->len + 1);
	}
	last = &g_array_index(stretches, struct step_stretch, stretches->len - 1);
	*last = (struct step_stretch){ end_ns, last->steps + 1,
				       last->total_ns + end_ns - kind->last_ns };
	sketch_add(&kind->intervals, end_ns - kind->last_ns);
}

static void on_operations(void *data, const struct op_batch *batch)
{
	struct finder *finder = data;

	/* A dump or a sample has too few of the operations. */
	if (batch->rank != finder->rank || rank_fact(batch->rank, "ends_in_dump") || rank_fact(batch->rank, "sampled"))
		return;

	g_autofree struct kind **kinds = g_new(struct kind *, batch->shape_count);

	for (size_t s = 0; s < batch->shape_count; s++)
		kinds[s] = batch->shapes[s].comm ? kind_of(finder, &batch->shapes[s]) : NULL;
	for (size_t i = 0; i < batch->count; i++) {
		struct kind *kind = kinds[batch->shape[i]];
		int64_t end_ns = batch->end_ns[i];

		if (!kind || end_ns < kind->last_ns)
			continue;
		if (kind->last_ns)
			add_interval(kind, end_ns);
		else
			kind->first_ns = end_ns;
		kind->like_distances += batch->id[i] - kind->last_id == kind->last_distance;
		kind->last_distance = batch->id[i] - kind->last_id;
		kind->last_id = batch->id[i];
		kind->last_ns = end_ns;
		finder->first_ns =
			MIN(finder->first_ns, kind->intervals.count ? kind->first_ns : INT64_MAX);
		finder->last_ns = MAX(finder->last_ns, end_ns);
	}
}

/* The first of the ranks whose traces lack the least. */
static const struct rank *witness(const struct launch *launch)
{
	const struct rank *best = NULL;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		if (!best || (rank->last.operations > 2 * best->last.operations) ||
		    (rank_is_whole(rank) && !rank_is_whole(best) && rank->last.operations))
			best = rank;
	}
	return best;
}

struct visitor steps_begin(const struct launch *launch)
{
	struct finder *finder = g_new(struct finder, 1);

	*finder = (struct finder){ witness(launch), g_hash_table_new(g_int64_hash, g_int64_equal),
				   g_ptr_array_new_with_free_func(kind_free), INT64_MAX };
	return (struct visitor){ finder, .operations = on_operations };
}

static bool keeps_time(const struct kind *kind)
{
	return sketch_percentile(&kind->intervals, 80) <=
	       MOST_SPREAD * sketch_percentile(&kind->intervals, 20);
}

static bool is_regular(const struct finder *finder, const struct kind *kind)
{
	const struct sketch *intervals = &kind->intervals;
	double median_ns = sketch_percentile(intervals, 50);

	return intervals->count + 1 >= FEWEST_STEPS && median_ns > 0 &&
	       kind->last_ns - kind->first_ns >=
		       LEAST_SPAN * (finder->last_ns - finder->first_ns) &&
	       (2 * kind->like_distances >= intervals->count ||
		(intervals->count >= OFTEN && keeps_time(kind)));
}

static int rarest_first(const void *left, const void *right)
{
	const struct kind *a = *(struct kind *const *)left, *b = *(struct kind *const *)right;

	if (a->intervals.count != b->intervals.count)
		return a->intervals.count < b->intervals.count ? -1 : 1;
	return (a->size < b->size) - (a->size > b->size);
}

static bool carries_a_real_part(const struct kind *kind, double all_bytes)
{
	return !nt_is_p2p(kind->func) &&
	       (double)kind->size * (kind->intervals.count + 1) >= REAL_PART * all_bytes;
}

/* `regular` is rarest first. A kind that comes only a few times counts only if none comes often. */
static struct kind *rarest_real(GPtrArray *regular, double all_bytes, uint64_t fewest)
{
	for (unsigned k = 0; k < regular->len; k++) {
		struct kind *kind = regular->pdata[k];

		if (kind->intervals.count >= fewest && carries_a_real_part(kind, all_bytes))
			return kind;
	}
	return NULL;
}

static struct kind *choose_marker(struct finder *finder)
{
	g_autoptr(GPtrArray) regular = g_ptr_array_new();
	struct kind *real, *small = NULL;
	double all_bytes = 0;

	g_ptr_array_sort(finder->kinds, rarest_first);
	for (unsigned k = 0; k < finder->kinds->len; k++) {
		struct kind *kind = finder->kinds->pdata[k];

		all_bytes += (double)kind->size * (kind->intervals.count + 1);
		if (is_regular(finder, kind))
			g_ptr_array_add(regular, kind);
	}
	real = rarest_real(regular, all_bytes, OFTEN);
	real = real ? real : rarest_real(regular, all_bytes, 0);
	for (unsigned k = 0; k < regular->len; k++) {
		struct kind *kind = regular->pdata[k];

		if (kind->func != NT_ALL_REDUCE || carries_a_real_part(kind, all_bytes) ||
		    (real && kind->intervals.count > real->intervals.count + 2))
			continue;
		if (kind->intervals.count >= OFTEN || (real && !keeps_time(real)))
			small = kind;
	}
	if (small && (!real || small->intervals.count + 2 < real->intervals.count))
		return small;
	return real;
}

Steps *steps_end(void *data)
{
	g_autofree struct finder *finder = data;
	struct kind *marker = choose_marker(finder);
	Steps *steps = g_new(Steps, 1);

	steps->count = marker ? marker->intervals.count + 1 : 0;
	steps->time = sketch_distribution(marker ? &marker->intervals : &(struct sketch){ 0 });
	steps->stretches = marker ? g_steal_pointer(&marker->stretches)
				  : g_array_new(FALSE, FALSE, sizeof(struct step_stretch));
	g_hash_table_unref(finder->by_key);
	g_ptr_array_unref(finder->kinds);
	return steps;
}

void steps_free(Steps *steps)
{
	g_array_unref(steps->stretches);
	g_free(steps);
}
