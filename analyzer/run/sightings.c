#include "analyzer/run/sightings.h"

enum { SAMPLES_A_STREAM = 8, LIKE_SIZE = 4 };

enum role { SILENT, SPEAKS, ANCHOR };

/* A sample of the anchor (the lowest member, or the sender) is compared with each of the others. */
struct sample {
	uint64_t stream, seq, size;
	struct sighting sighting;
	int64_t taken_ns;
	unsigned comm, clock;
	unsigned other_clock; /* for a collective's anchor, its own */
	bool is_anchor, is_message, is_used;
};

struct comm_roles {
	uint8_t *of_member; /* NULL for a communicator on a single clock */
	const struct rank *anchor;
	GArray *listeners; /* the processes that need the anchor's samples, if it is here */
};

struct sightings {
	const Division *division;
	struct comm_roles *comms;
	unsigned *clock_owners;
	GArray **fresh; /* by this process's ranks */
	GArray *waiting;
	GHashTable *pairs; /* this process's */
	GPtrArray *changed;
};

static unsigned pair_owner(const struct sightings *sightings, unsigned clock, unsigned other)
{
	return sightings->clock_owners[MAX(clock, other)];
}

static void assign_roles(struct comm_roles *roles, const struct comm *comm, unsigned *clock_seen_in)
{
	g_autofree uint8_t *of_member = g_malloc0(comm->size);
	unsigned speakers = 0;

	for (int m = 0; m < comm->size; m++) {
		const struct rank *member = comm->members[m];

		if (!member || clock_seen_in[member->clock_index] == comm->index + 1)
			continue;
		clock_seen_in[member->clock_index] = comm->index + 1;
		roles->anchor = speakers ? roles->anchor : member;
		of_member[m] = speakers++ ? SPEAKS : ANCHOR;
	}
	if (speakers > 1)
		roles->of_member = g_steal_pointer(&of_member);
}

static void find_listeners(const struct sightings *sightings, struct comm_roles *roles,
			   const struct comm *comm)
{
	const Team *team = sightings->division->team;
	g_autofree bool *listens = g_new0(bool, team->size);

	for (int m = 0; m < comm->size; m++)
		if (roles->of_member[m] == SPEAKS)
			listens[pair_owner(sightings, roles->anchor->clock_index,
					   comm->members[m]->clock_index)] = true;
	roles->listeners = team_list(team, listens);
}

struct sightings *sightings_new(const Division *division)
{
	const struct launch *launch = division->launch;
	struct sightings *sightings = g_new(struct sightings, 1);
	g_autofree unsigned *clock_seen_in = g_new0(unsigned, launch->clocks);

	*sightings = (struct sightings){
		division,
		g_new0(struct comm_roles, launch->comms->len),
		g_new0(unsigned, launch->clocks),
		g_new(GArray *, division->rank_count),
		g_array_new(FALSE, FALSE, sizeof(struct sample)),
		g_hash_table_new_full(NULL, NULL, NULL, g_free),
		g_ptr_array_new(),
	};
	for (size_t r = 0; r < division->rank_count; r++)
		sightings->fresh[r] = g_array_new(FALSE, FALSE, sizeof(struct sample));
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		sightings->clock_owners[rank->clock_index] = division_owner(division, rank);
	}
	for (unsigned c = 0; c < launch->comms->len; c++) {
		struct comm_roles *roles = &sightings->comms[c];

		assign_roles(roles, launch->comms->pdata[c], clock_seen_in);
		if (roles->of_member &&
		    division_owner(division, roles->anchor) == division->team->self)
			find_listeners(sightings, roles, launch->comms->pdata[c]);
	}
	return sightings;
}

void sightings_free(struct sightings *sightings)
{
	for (size_t r = 0; r < sightings->division->rank_count; r++)
		g_array_unref(sightings->fresh[r]);
	for (unsigned c = 0; c < sightings->division->launch->comms->len; c++) {
		g_free(sightings->comms[c].of_member);
		g_clear_pointer(&sightings->comms[c].listeners, g_array_unref);
	}
	g_array_unref(sightings->waiting);
	g_hash_table_unref(sightings->pairs);
	g_ptr_array_unref(sightings->changed);
	g_free(sightings->fresh);
	g_free(sightings->clock_owners);
	g_free(sightings->comms);
	g_free(sightings);
}

bool sightings_speaker(const struct sightings *sightings, const struct comm *comm, int member)
{
	const uint8_t *roles = sightings->comms[comm->index].of_member;

	return roles && roles[member] != SILENT;
}

/* Fills in what the samples of a run share. False if it gives none. */
static bool describe_run(const struct sightings *sightings, const struct stream_run *run,
			 struct sample *sample)
{
	const struct batch *batch = run->batch;
	const struct op_shape *shape = &batch->shapes[batch->shape[batch->order[run->begin]]];
	const struct stream *stream = run->stream;
	const struct comm_roles *roles = &sightings->comms[stream->comm->index];
	const struct rank *other = roles->anchor;

	if (!roles->of_member)
		return false;
	*sample = (struct sample){ stream->key, .comm = stream->comm->index,
				   .clock = batch->view.rank->clock_index,
				   .is_message = stream->func == NT_SEND };
	if (sample->is_message) {
		other = stream->comm->members[shape->keys.peer];
		if (!other || other->clock_index == sample->clock)
			return false;
	} else if (!nt_is_barrier(stream->func) || roles->of_member[shape->comm_rank] == SILENT) {
		return false;
	}
	sample->other_clock = other->clock_index;
	sample->is_anchor = sample->is_message ? shape->keys.func == NT_SEND
					       : roles->of_member[shape->comm_rank] == ANCHOR;
	return true;
}

static bool tells_time(const struct op_shape *shape)
{
	/* The first transfer's start is no later than the kernel's, so the bounds still hold. */
	return shape->keys.status == NT_FINISHED && shape->keys.timing != NT_UNTIMED &&
	       shape->keys.numbering != NT_BY_REPLAY;
}

/* Ranks cut their batches differently, but a hash of the number picks much the same rows. */
static void sample_run(const struct stream_run *run, struct sample sample, GArray *samples)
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
		sample.seq = batch->seq[row];
		sample.size = shape->size;
		sample.sighting = (struct sighting){ batch->start_ns[row], batch->end_ns[row] };
		g_array_append_val(samples, sample);
	}
}

void sightings_sample(struct sightings *sightings, const struct batch *batch)
{
	GArray *samples = sightings->fresh[division_place(sightings->division, batch->view.rank)];
	struct sample sample;

	for (const struct stream_run *run = batch->runs; run < batch->runs + batch->run_count;
	     run++)
		if (run->stream && run->begin < run->end && describe_run(sightings, run, &sample))
			sample_run(run, sample, samples);
}

static void post_sample(const struct sightings *sightings, struct sample *sample, Parcel *parcels)
{
	const GArray *listeners = sightings->comms[sample->comm].listeners;

	if (sample->clock != sample->other_clock)
		CARRY(&parcels[pair_owner(sightings, sample->clock, sample->other_clock)], *sample);
	for (unsigned i = 0; sample->clock == sample->other_clock && i < listeners->len; i++)
		CARRY(&parcels[g_array_index(listeners, unsigned, i)], *sample);
}

/* A pair's samples reach its process in the order of the ranks, however many processes there are.
 */
static void exchange_samples(struct sightings *sightings, int64_t now_ns)
{
	const Division *division = sightings->division;
	g_autofree Parcel *parcels = g_new0(Parcel, division->team->size);

	for (size_t r = 0; r < division->rank_count; r++) {
		for (unsigned i = 0; i < sightings->fresh[r]->len; i++) {
			struct sample *sample =
				&g_array_index(sightings->fresh[r], struct sample, i);

			sample->taken_ns = now_ns;
			post_sample(sightings, sample, parcels);
		}
		g_array_set_size(sightings->fresh[r], 0);
	}

	g_auto(Parcel) received = team_exchange(division->team, parcels);

	g_array_append_vals(sightings->waiting, received.bytes,
			    received.size / sizeof(struct sample));
}

static struct clock_pair *pair_of(struct sightings *sightings, unsigned low, unsigned high)
{
	void *key = (void *)((uintptr_t)low * sightings->division->launch->clocks + high);
	struct clock_pair *pair = g_hash_table_lookup(sightings->pairs, key);

	if (pair)
		return pair;
	pair = g_new0(struct clock_pair, 1);
	pair->tie.clocks[0] = low;
	pair->tie.clocks[1] = high;
	g_hash_table_insert(sightings->pairs, key, pair);
	return pair;
}

static void compare(struct sightings *sightings, const struct sample *anchor,
		    const struct sample *other)
{
	int anchor_side = anchor->clock > other->clock;
	struct clock_pair *pair = pair_of(sightings, MIN(anchor->clock, other->clock),
					  MAX(anchor->clock, other->clock));
	bool was_changed = pair->changed;
	struct sighting sides[2];

	sides[anchor_side] = anchor->sighting;
	sides[!anchor_side] = other->sighting;
	if (anchor->is_message)
		pair_see_message(pair, sides, anchor_side);
	else
		pair_see_collective(pair, sides, anchor->size);
	if (pair->changed && !was_changed)
		g_ptr_array_add(sightings->changed, pair);
}

static unsigned sample_hash(const void *key)
{
	const struct sample *sample = key;

	return ((sample->stream * 31 + sample->comm) * 0xff51afd7ed558ccdu + sample->seq) *
		       0x9e3779b97f4a7c15u >>
	       32;
}

static gboolean same_operation(const void *a, const void *b)
{
	const struct sample *left = a, *right = b;

	return left->comm == right->comm && left->stream == right->stream &&
	       left->seq == right->seq;
}

static void match_samples(struct sightings *sightings, int64_t now_ns)
{
	g_autoptr(GHashTable) anchors = g_hash_table_new(sample_hash, same_operation);
	struct sample *all = (struct sample *)sightings->waiting->data;
	unsigned count = sightings->waiting->len, kept = 0;

	for (struct sample *sample = all; sample < all + count; sample++)
		if (sample->is_anchor)
			g_hash_table_add(anchors, sample);
	for (struct sample *sample = all; sample < all + count; sample++) {
		struct sample *anchor =
			sample->is_anchor ? NULL : g_hash_table_lookup(anchors, sample);

		if (!anchor)
			continue;
		compare(sightings, anchor, sample);
		sample->is_used = true;
		anchor->is_used = anchor->is_message;
	}
	for (const struct sample *sample = all; sample < all + count; sample++)
		if (!sample->is_used && now_ns - sample->taken_ns < SAMPLE_PATIENCE_NS)
			all[kept++] = *sample;
	g_array_set_size(sightings->waiting, kept);
}

static void fit_one(void *changed, size_t item, unsigned worker)
{
	pair_fit(((GPtrArray *)changed)->pdata[item]);
}

Parcel sightings_fit(struct sightings *sightings, Workers *workers, int64_t now_ns)
{
	Parcel ties = { 0 };

	exchange_samples(sightings, now_ns);
	match_samples(sightings, now_ns);
	workers_run(workers, sightings->changed->len, fit_one, sightings->changed);
	for (unsigned p = 0; p < sightings->changed->len; p++) {
		struct clock_pair *pair = sightings->changed->pdata[p];

		if (pair->tie.known)
			CARRY(&ties, pair->tie);
	}
	g_ptr_array_set_size(sightings->changed, 0);
	team_share(sightings->division->team, &ties);
	return ties;
}
