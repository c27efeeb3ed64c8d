#include "analyzer/run/clocks.h"

#include "analyzer/run/clock_pair.h"

#include <math.h>

enum { SAMPLES_A_STREAM = 8, LIKE_SIZE = 4 };

/* How long a sample waits for its counterpart. */
#define PATIENCE_NS (6 * SECOND_NS)

/* Communicators are set up together. Further apart than this, it is the clocks that differ. */
#define SETUP_SPREAD_NS (2 * SECOND_NS)

/* A sample of the anchor (the lowest member, or the sender) is compared with each of the others. */
struct sample {
	const struct stream *stream;
	uint64_t seq, size;
	struct sighting sighting;
	int64_t taken_ns;
	unsigned clock;
	bool is_anchor;
};

enum role { SILENT, SPEAKS, ANCHOR };

struct clocks {
	const struct launch *launch;
	struct clock_model *models;
	GArray **fresh;	 /* by rank */
	uint8_t **roles; /* by communicator and member; NULL for one on a single clock */
	GArray *waiting;
	GHashTable *pair_of;
	GPtrArray *pairs;
};

static uint8_t *assign_roles(const struct comm *comm, unsigned *clock_seen_in)
{
	g_autofree uint8_t *roles = g_malloc0(comm->size);
	unsigned speakers = 0;

	for (int m = 0; m < comm->size; m++) {
		const struct rank *member = comm->members[m];

		if (!member || clock_seen_in[member->clock_index] == comm->index + 1)
			continue;
		clock_seen_in[member->clock_index] = comm->index + 1;
		roles[m] = speakers++ ? SPEAKS : ANCHOR;
	}
	return speakers > 1 ? g_steal_pointer(&roles) : NULL;
}

static int64_t opened_ns(const struct rank *rank, const struct comm *comm)
{
	for (unsigned i = 0; i < rank->memberships->len; i++)
		if (g_array_index(rank->memberships, struct membership, i).comm == comm)
			return g_array_index(rank->memberships, struct membership, i).opened_ns;
	return 0;
}

/* So that a host whose clock is minutes off is still read in step with the others. */
static void guess_gross_offsets(struct clocks *clocks, const struct comm *comm, bool *guessed)
{
	int64_t base_ns = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (int m = 0; m < comm->size; m++) {
			const struct rank *member =
				clocks->roles[comm->index][m] ? comm->members[m] : NULL;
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

struct clocks *clocks_new(const struct launch *launch)
{
	struct clocks *clocks = g_new0(struct clocks, 1);
	g_autofree unsigned *clock_seen_in = g_new0(unsigned, launch->clocks);
	g_autofree bool *guessed = g_new0(bool, launch->clocks);

	clocks->launch = launch;
	clocks->models = g_new0(struct clock_model, launch->clocks);
	clocks->fresh = g_new(GArray *, launch->ranks->len);
	clocks->roles = g_new(uint8_t *, launch->comms->len);
	clocks->waiting = g_array_new(FALSE, FALSE, sizeof(struct sample));
	clocks->pair_of = g_hash_table_new(NULL, NULL);
	clocks->pairs = g_ptr_array_new_with_free_func(g_free);
	for (unsigned c = 0; c < launch->clocks; c++)
		clocks->models[c] =
			(struct clock_model){ .root = c, .settled = launch->clocks == 1 };
	for (unsigned r = 0; r < launch->ranks->len; r++)
		clocks->fresh[r] = g_array_new(FALSE, FALSE, sizeof(struct sample));
	for (unsigned c = 0; c < launch->comms->len; c++) {
		clocks->roles[c] = assign_roles(launch->comms->pdata[c], clock_seen_in);
		if (clocks->roles[c])
			guess_gross_offsets(clocks, launch->comms->pdata[c], guessed);
	}
	return clocks;
}

void clocks_free(struct clocks *clocks)
{
	for (unsigned r = 0; r < clocks->launch->ranks->len; r++)
		g_array_unref(clocks->fresh[r]);
	for (unsigned c = 0; c < clocks->launch->comms->len; c++)
		g_free(clocks->roles[c]);
	g_array_unref(clocks->waiting);
	g_hash_table_unref(clocks->pair_of);
	g_ptr_array_unref(clocks->pairs);
	g_free(clocks->fresh);
	g_free(clocks->roles);
	g_free(clocks->models);
	g_free(clocks);
}

static enum role role_in(const struct clocks *clocks, const struct stream *stream,
			 const struct op_shape *shape)
{
	const uint8_t *roles = clocks->roles[stream->comm->index];
	const struct rank *sender, *receiver;

	if (!roles || stream->func != NT_SEND)
		return roles && nt_is_barrier(stream->func) ? roles[shape->comm_rank] : SILENT;
	sender = stream->comm->members[stream->source];
	receiver = stream->comm->members[stream->destination];
	if (!sender || !receiver || sender->clock_index == receiver->clock_index)
		return SILENT;
	return shape->keys.func == NT_SEND ? ANCHOR : SPEAKS;
}

static bool tells_time(const struct op_shape *shape)
{
	/* The first transfer's start is no later than the kernel's, so the bounds still hold. */
	return shape->keys.status == NT_FINISHED && shape->keys.timing != NT_UNTIMED &&
	       shape->keys.numbering != NT_BY_REPLAY;
}

/* Ranks cut their batches differently, but a hash of the number picks much the same rows. */
static void sample_run(struct clocks *clocks, const struct stream_run *run, enum role role)
{
	const struct batch *batch = run->batch;
	uint64_t smallest = UINT64_MAX, candidates = 0, threshold;

	for (unsigned i = run->begin; i < run->end; i++)
		smallest = MIN(smallest, batch->shapes[batch->shape[batch->order[i]]].size);
	for (unsigned i = run->begin; i < run->end; i++)
		candidates +=
			batch->shapes[batch->shape[batch->order[i]]].size / LIKE_SIZE <= smallest;
	threshold = candidates > SAMPLES_A_STREAM ? UINT64_MAX / candidates * SAMPLES_A_STREAM
						  : UINT64_MAX;
	for (unsigned i = run->begin; i < run->end; i++) {
		size_t row = batch->order[i];
		const struct op_shape *shape = &batch->shapes[batch->shape[row]];

		if (batch->seq[row] * 0x9e3779b97f4a7c15u > threshold ||
		    shape->size / LIKE_SIZE > smallest || !tells_time(shape))
			continue;

		struct sample sample = { run->stream,
					 batch->seq[row],
					 shape->size,
					 { batch->start_ns[row], batch->end_ns[row] },
					 0,
					 batch->view.rank->clock_index,
					 role == ANCHOR };

		g_array_append_val(clocks->fresh[batch->view.rank->index], sample);
	}
}

void clocks_sample(struct clocks *clocks, const struct batch *batch)
{
	for (const struct stream_run *run = batch->runs; run < batch->runs + batch->run_count;
	     run++) {
		enum role role =
			run->stream && run->begin < run->end
				? role_in(clocks, run->stream,
					  &batch->shapes[batch->shape[batch->order[run->begin]]])
				: SILENT;

		if (role != SILENT)
			sample_run(clocks, run, role);
	}
}

static struct clock_pair *pair_of(struct clocks *clocks, unsigned low, unsigned high)
{
	void *key = (void *)((uintptr_t)low * clocks->launch->clocks + high);
	struct clock_pair *pair = g_hash_table_lookup(clocks->pair_of, key);

	if (pair)
		return pair;
	pair = g_new0(struct clock_pair, 1);
	pair->clocks[0] = low;
	pair->clocks[1] = high;
	g_hash_table_insert(clocks->pair_of, key, pair);
	g_ptr_array_add(clocks->pairs, pair);
	return pair;
}

static void compare(struct clocks *clocks, const struct sample *anchor, const struct sample *other)
{
	int anchor_side = anchor->clock > other->clock;
	struct clock_pair *pair =
		pair_of(clocks, MIN(anchor->clock, other->clock), MAX(anchor->clock, other->clock));
	struct sighting sides[2];

	sides[anchor_side] = anchor->sighting;
	sides[!anchor_side] = other->sighting;
	if (anchor->stream->func == NT_SEND)
		pair_see_message(pair, sides, anchor_side);
	else
		pair_see_collective(pair, sides, anchor->size);
}

static unsigned sample_hash(const void *key)
{
	const struct sample *sample = key;

	return sample->seq * 31 + (uintptr_t)sample->stream / 16 * 2654435761u;
}

static gboolean same_operation(const void *a, const void *b)
{
	const struct sample *left = a, *right = b;

	return left->stream == right->stream && left->seq == right->seq;
}

static void match_samples(struct clocks *clocks, int64_t now_ns)
{
	g_autoptr(GHashTable) anchors = g_hash_table_new(sample_hash, same_operation);
	g_autoptr(GArray) all = g_steal_pointer(&clocks->waiting);

	clocks->waiting = g_array_new(FALSE, FALSE, sizeof(struct sample));
	for (unsigned r = 0; r < clocks->launch->ranks->len; r++) {
		g_array_append_vals(all, clocks->fresh[r]->data, clocks->fresh[r]->len);
		g_array_set_size(clocks->fresh[r], 0);
	}
	for (unsigned i = 0; i < all->len; i++)
		if (g_array_index(all, struct sample, i).is_anchor)
			g_hash_table_add(anchors, &g_array_index(all, struct sample, i));
	for (unsigned i = 0; i < all->len; i++) {
		struct sample *sample = &g_array_index(all, struct sample, i);
		const struct sample *anchor =
			sample->is_anchor ? NULL : g_hash_table_lookup(anchors, sample);

		sample->taken_ns = sample->taken_ns ? sample->taken_ns : now_ns;
		if (anchor)
			compare(clocks, anchor, sample);
		else if (now_ns - sample->taken_ns < PATIENCE_NS)
			g_array_append_vals(clocks->waiting, sample, 1);
	}
}

/* A pair that has not been heard of for a while has drifted by an unknown amount. */
static int64_t pair_error_ns(const struct clocks *clocks, const struct clock_pair *pair,
			     int64_t now_ns)
{
	int64_t silence_ns =
		now_ns - clock_aligned(&clocks->models[pair->clocks[0]], pair->at_ns) - PATIENCE_NS;

	return pair->error_ns + MAX(silence_ns, 0) / (pair->drift ? 500000 : 20000);
}

/* Derives the model of the pair's clock `side` from that of its other one. */
static void extend(struct clocks *clocks, const struct clock_pair *pair, int side, int64_t error_ns)
{
	const struct clock_model *known = &clocks->models[pair->clocks[!side]];
	int64_t at_ns[2] = { pair->at_ns, pair->at_ns + pair->offset_ns };

	clocks->models[pair->clocks[side]] = (struct clock_model){
		.at_ns = at_ns[side],
		.offset_ns = at_ns[side] - clock_aligned(known, at_ns[!side]),
		.drift = CLAMP(known->drift + (side ? pair->drift : -pair->drift), -1e-3, 1e-3),
		.root = known->root,
		.error_ns = error_ns,
		.settled = pair->settled && (known->settled || known->root == pair->clocks[!side]),
	};
}

/* Each clock takes the chain of pairs with the least error to the lowest clock that it can reach.
 * Such chains are short, so relaxing every pair until nothing changes is quick. */
static void chain_clocks(struct clocks *clocks, int64_t now_ns)
{
	g_autofree int64_t *errors_ns = g_new0(int64_t, clocks->pairs->len + 1);
	unsigned count = clocks->launch->clocks;
	bool changed = true;

	for (unsigned p = 0; p < clocks->pairs->len; p++)
		errors_ns[p] = pair_error_ns(clocks, clocks->pairs->pdata[p], now_ns) + 1;
	for (unsigned c = 0; c < count; c++) {
		clocks->models[c].root = c;
		clocks->models[c].error_ns = 0;
		clocks->models[c].settled = false;
	}
	while (changed) {
		changed = false;
		for (unsigned p = 0; p < 2 * clocks->pairs->len; p++) {
			const struct clock_pair *pair = clocks->pairs->pdata[p / 2];
			const struct clock_model *from = &clocks->models[pair->clocks[p % 2]],
						 *to = &clocks->models[pair->clocks[!(p % 2)]];
			int64_t error_ns = MIN(from->error_ns + errors_ns[p / 2], INT64_MAX / 4);

			if (!pair->known || from->root > to->root ||
			    (from->root == to->root && error_ns >= to->error_ns))
				continue;
			extend(clocks, pair, !(p % 2), error_ns);
			changed = true;
		}
	}
	for (unsigned c = 0; c < count; c++)
		clocks->models[c].settled &= clocks->models[c].root == 0;
	clocks->models[0].settled = true;
}

void clocks_update(struct clocks *clocks, int64_t now_ns)
{
	if (clocks->launch->clocks < 2)
		return;
	match_samples(clocks, now_ns);
	for (unsigned p = 0; p < clocks->pairs->len; p++)
		if (((struct clock_pair *)clocks->pairs->pdata[p])->changed)
			pair_fit(clocks->pairs->pdata[p]);
	chain_clocks(clocks, now_ns);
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
