#include "analyzer/run/clocks.h"

#include "analyzer/run/keys.h"

#include <math.h>
#include <stdlib.h>

/* Communicators are set up together. Further apart than this, it is the clocks that differ. */
#define SETUP_SPREAD_NS (2 * SECOND_NS)

/* A few messages can tie two clocks this loosely, and far more so. */
#define LOOSE_NS (SECOND_NS / 100)

struct clocks {
	const struct launch *launch;
	struct clock_model *models;
	unsigned *best_roots; /* the lowest clock that communicators connect each one to */
	GArray *ties;	      /* by their clocks */
};

static int64_t opened_ns(const struct rank *rank, const struct comm *comm)
{
	for (unsigned i = 0; i < rank->memberships->len; i++)
		if (g_array_index(rank->memberships, struct membership, i).comm == comm)
			return g_array_index(rank->memberships, struct membership, i).opened_ns;
	return 0;
}

/* So that a host whose clock is minutes off is still read in step with the others. */
static void guess_gross_offsets(struct clocks *clocks, const struct sightings *sightings,
				const struct comm *comm, bool *guessed)
{
	int64_t base_ns = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (int m = 0; m < comm->size; m++) {
			const struct rank *member =
				sightings_speaker(sightings, comm, m) ? comm->members[m] : NULL;
			struct clock_model *model =
				member ? &clocks->models[member->clock_index] : NULL;

			if (member && !base_ns && (pass || guessed[member->clock_index]))
				base_ns = opened_ns(member, comm) - model->offset_ns;
			if (!member || !pass || guessed[member->clock_index])
				continue;
			guessed[member->clock_index] = true;
			/* Before interface v4, the time is that of the first operation. */
			if (ABS(opened_ns(member, comm) - base_ns) > SETUP_SPREAD_NS &&
			    g_strcmp0(rank_fact(member, "interface"), "4") >= 0)
				model->offset_ns = opened_ns(member, comm) - base_ns;
		}
	}
}

static unsigned follow_to_root(unsigned *roots, unsigned clock)
{
	while (roots[clock] != clock)
		clock = roots[clock] = roots[roots[clock]];
	return clock;
}

static void connect_members(unsigned *roots, const struct comm *comm)
{
	unsigned lowest = G_MAXUINT;

	for (int m = 0; m < comm->size; m++) {
		if (!comm->members[m])
			continue;

		unsigned root = follow_to_root(roots, comm->members[m]->clock_index);

		if (lowest != G_MAXUINT)
			roots[MAX(root, lowest)] = MIN(root, lowest);
		lowest = MIN(root, lowest);
	}
}

static void judge_roots(struct clocks *clocks)
{
	for (unsigned c = 0; c < clocks->launch->clocks; c++) {
		struct clock_model *model = &clocks->models[c];
		bool is_tied = model->root == clocks->best_roots[c];

		model->settled = (model->settled && is_tied) || clocks->best_roots[c] == c;
		model->adrift = !is_tied || (!model->settled && model->error_ns > LOOSE_NS);
	}
}

struct clocks *clocks_new(const struct launch *launch, const struct sightings *sightings)
{
	struct clocks *clocks = g_new(struct clocks, 1);
	g_autofree bool *guessed = g_new0(bool, launch->clocks);

	*clocks = (struct clocks){ launch, g_new0(struct clock_model, launch->clocks),
				   g_new0(unsigned, launch->clocks),
				   g_array_new(FALSE, FALSE, sizeof(struct tie)) };
	for (unsigned c = 0; c < launch->clocks; c++)
		clocks->models[c].root = clocks->best_roots[c] = c;
	for (unsigned c = 0; c < launch->comms->len; c++) {
		guess_gross_offsets(clocks, sightings, launch->comms->pdata[c], guessed);
		connect_members(clocks->best_roots, launch->comms->pdata[c]);
	}
	for (unsigned c = 0; c < launch->clocks; c++)
		clocks->best_roots[c] = follow_to_root(clocks->best_roots, c);
	judge_roots(clocks);
	return clocks;
}

void clocks_free(struct clocks *clocks)
{
	g_array_unref(clocks->ties);
	g_free(clocks->best_roots);
	g_free(clocks->models);
	g_free(clocks);
}

/* A tie that has not been heard of for a while has drifted by an unknown amount. */
static int64_t tie_error_ns(const struct clocks *clocks, const struct tie *tie, int64_t now_ns)
{
	int64_t silence_ns = now_ns - clock_aligned(&clocks->models[tie->clocks[0]], tie->at_ns) -
			     SAMPLE_PATIENCE_NS;

	return tie->error_ns + MAX(silence_ns, 0) / (tie->drift ? 500000 : 20000);
}

/* Derives the model of the tie's clock `side` from that of its other one. */
static void extend(struct clocks *clocks, const struct tie *tie, int side, int64_t error_ns)
{
	const struct clock_model *known = &clocks->models[tie->clocks[!side]];
	int64_t at_ns[2] = { tie->at_ns, tie->at_ns + tie->offset_ns };

	clocks->models[tie->clocks[side]] = (struct clock_model){
		.at_ns = at_ns[side],
		.offset_ns = at_ns[side] - clock_aligned(known, at_ns[!side]),
		.drift = CLAMP(known->drift + (side ? tie->drift : -tie->drift), -1e-3, 1e-3),
		.root = known->root,
		.error_ns = error_ns,
		.settled = tie->settled && (known->settled || known->root == tie->clocks[!side]),
	};
}

/* Each clock takes the chain of ties with the least error to the lowest clock that it can reach.
 * Such chains are short, so relaxing every tie until nothing changes is quick. */
static void chain_clocks(struct clocks *clocks, int64_t now_ns)
{
	g_autofree int64_t *errors_ns = g_new0(int64_t, clocks->ties->len + 1);
	unsigned count = clocks->launch->clocks;
	bool changed = true;

	for (unsigned p = 0; p < clocks->ties->len; p++)
		errors_ns[p] =
			tie_error_ns(clocks, &g_array_index(clocks->ties, struct tie, p), now_ns) +
			1;
	for (unsigned c = 0; c < count; c++) {
		clocks->models[c].root = c;
		clocks->models[c].error_ns = 0;
		clocks->models[c].settled = false;
	}
	while (changed) {
		changed = false;
		for (unsigned p = 0; p < 2 * clocks->ties->len; p++) {
			const struct tie *tie = &g_array_index(clocks->ties, struct tie, p / 2);
			const struct clock_model *from = &clocks->models[tie->clocks[p % 2]],
						 *to = &clocks->models[tie->clocks[!(p % 2)]];
			int64_t error_ns = MIN(from->error_ns + errors_ns[p / 2], INT64_MAX / 4);

			if (from->root > to->root ||
			    (from->root == to->root && error_ns >= to->error_ns))
				continue;
			extend(clocks, tie, !(p % 2), error_ns);
			changed = true;
		}
	}
}

static int by_clocks(const void *left, const void *right)
{
	const unsigned *a = ((const struct tie *)left)->clocks,
		       *b = ((const struct tie *)right)->clocks;

	return a[0] != b[0] ? ORDER(a[0], b[0]) : ORDER(a[1], b[1]);
}

void clocks_update(struct clocks *clocks, Parcel *ties, int64_t now_ns)
{
	unsigned sorted = clocks->ties->len;

	for (struct tie tie, *old; parcel_has_more(ties);) {
		CARRY(ties, tie);
		old = sorted ? bsearch(&tie, clocks->ties->data, sorted, sizeof(tie), by_clocks)
			     : NULL;
		if (old)
			*old = tie;
		else
			g_array_append_val(clocks->ties, tie);
	}
	if (clocks->ties->len != sorted)
		g_array_sort(clocks->ties, by_clocks);
	chain_clocks(clocks, now_ns);
	judge_roots(clocks);
}

const struct clock_model *clocks_model(const struct clocks *clocks, const struct rank *rank)
{
	return &clocks->models[rank->clock_index];
}

void clocks_report(const struct clocks *clocks, struct clock_report *reports)
{
	for (unsigned r = 0; r < clocks->launch->ranks->len; r++) {
		const struct rank *rank = clocks->launch->ranks->pdata[r];
		const struct clock_model *model = clocks_model(clocks, rank);
		int64_t at_ns = model->at_ns ? model->at_ns : rank->end_ns;

		reports[rank->clock_index] =
			(struct clock_report){ at_ns - clock_aligned(model, at_ns),
					       model->drift * 1e6,
					       model->root == 0 ? model->error_ns : NAN, at_ns };
	}
}
