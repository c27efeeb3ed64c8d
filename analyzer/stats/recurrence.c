#include "analyzer/stats/recurrence.h"

#include <math.h>

enum { MOST_KINDS = 512 };

static void recurrence_free(void *data)
{
	struct recurrence *kind = data;

	sketch_clear(&kind->intervals);
	g_array_unref(kind->stretches);
	g_array_unref(kind->rhythm);
	g_free(kind);
}

static uint64_t mixed(uint64_t key, uint64_t more)
{
	return (key + more) * 0x9e3779b97f4a7c15u >> 8;
}

static void enlist(Recurrences *all, struct recurrence *kind)
{
	kind->stretches = g_array_new(FALSE, TRUE, sizeof(struct step_stretch));
	kind->rhythm = g_array_new(FALSE, FALSE, sizeof(float));
	g_hash_table_add(all->by_key, kind);
	g_ptr_array_add(all->all, kind);
}

static struct recurrence *recurrence_of(Recurrences *all, uint64_t key,
					const struct op_shape *shape, bool is_sequence)
{
	struct recurrence *kind = g_hash_table_lookup(all->by_key, &key);

	if (kind || all->all->len == MOST_KINDS)
		return kind;
	kind = g_new(struct recurrence, 1);
	*kind = (struct recurrence){ key, is_sequence ? 0 : shape->size, shape->keys.func,
				     is_sequence, .steps_a_stretch = 1 };
	enlist(all, kind);
	return kind;
}

static void halve_stretches(struct recurrence *kind)
{
	struct step_stretch *all = (struct step_stretch *)kind->stretches->data;

	for (size_t i = 0; i < MOST_STRETCHES / 2; i++)
		all[i] = (struct step_stretch){ all[2 * i + 1].end_ns,
						all[2 * i].steps + all[2 * i + 1].steps,
						all[2 * i].total_ns + all[2 * i + 1].total_ns };
	g_array_set_size(kind->stretches, MOST_STRETCHES / 2);
	kind->steps_a_stretch *= 2;
}

static void add_interval(struct recurrence *kind, int64_t end_ns)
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

static void note_coming(Recurrences *all, struct recurrence *kind, uint64_t id, int64_t end_ns)
{
	if (!kind || end_ns < kind->last_ns)
		return;
	if (kind->last_ns) {
		float beat = logf(
			MAX(end_ns - kind->last_ns - (all->delay_ns - kind->last_delay_ns), 1000));

		add_interval(kind, end_ns);
		if (kind->rhythm->len < MOST_RHYTHM)
			g_array_append_val(kind->rhythm, beat);
		all->first_ns = MIN(all->first_ns, kind->first_ns);
	} else {
		kind->first_ns = end_ns;
	}
	kind->like_distances += id - kind->last_id == kind->last_distance;
	kind->last_distance = id - kind->last_id;
	kind->last_id = id;
	kind->last_ns = end_ns;
	kind->last_delay_ns = all->delay_ns;
	all->last_ns = MAX(all->last_ns, end_ns);
}

static uint64_t key_of(const struct op_shape *shape)
{
	return mixed(mixed(shape->keys.comm, (uint64_t)shape->keys.func << 16),
		     (uint64_t)shape->keys.peer << 24);
}

/* A pipeline's messages are all alike, but their order differs where a step begins. */
static struct recurrence *sequence_of(Recurrences *all, const struct op_shape *shape)
{
	uint64_t *last = all->last_messages, own = key_of(shape),
		 key = mixed(mixed(mixed(1, last[0]), last[1]), own);

	last[0] = last[1];
	last[1] = own;
	return recurrence_of(all, key, shape, true);
}

static void on_operations(void *data, const struct op_batch *batch)
{
	Recurrences *all = data;

	if (batch->rank->index != all->rank)
		return;

	g_autofree struct recurrence **kinds = g_new0(struct recurrence *, batch->shape_count);

	for (size_t s = 0; s < batch->shape_count; s++)
		if (batch->shapes[s].counted && !nt_is_p2p(batch->shapes[s].keys.func))
			kinds[s] = recurrence_of(
				all, mixed(key_of(&batch->shapes[s]), batch->shapes[s].size),
				&batch->shapes[s], false);
	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		const struct meeting *meeting = batch->meeting ? batch->meeting[i] : NULL;

		if (meeting && meeting_is_fully_timed(meeting) && meeting->barrier)
			all->delay_ns += meeting->longest_ns - meeting->shortest_ns;
		if (shape->counted)
			note_coming(all,
				    nt_is_p2p(shape->keys.func) ? sequence_of(all, shape)
								: kinds[batch->shape[i]],
				    batch->id[i], batch->end_ns[i]);
		all->all_timed &=
			shape->gpu_timed || !shape->counted || !nt_is_barrier(shape->keys.func);
	}
}

static void carry_recurrences(Parcel *parcel, void *data, const struct rank *rank)
{
	Recurrences *all = data;
	unsigned count = all->all->len;

	if (rank->index != all->rank)
		return;
	CARRY_FROM(parcel, all, rank);
	CARRY(parcel, count);
	for (unsigned k = 0; k < count; k++) {
		struct recurrence *kind =
			parcel->incoming ? g_new(struct recurrence, 1) : all->all->pdata[k];

		CARRY(parcel, *kind);
		if (parcel->incoming)
			enlist(all, kind);
		sketch_carry(parcel, &kind->intervals);
		carry_array(parcel, kind->stretches);
		carry_array(parcel, kind->rhythm);
	}
}

static struct visitor begin_for_lead(const struct launch *launch)
{
	return recurrences_begin(NULL);
}

const struct visitor_kind recurrences_kind = { begin_for_lead, (GDestroyNotify)recurrences_free,
					       carry_recurrences };

struct visitor recurrences_begin(const struct rank *rank)
{
	Recurrences *all = g_new(Recurrences, 1);

	*all = (Recurrences){ g_hash_table_new(g_int64_hash, g_int64_equal),
			      g_ptr_array_new_with_free_func(recurrence_free),
			      rank ? rank->index : G_MAXUINT, INT64_MAX, .all_timed = true };
	return (struct visitor){ all, .operations = on_operations, .kind = &recurrences_kind,
				 .setup = &all->rank, .setup_size = sizeof(all->rank) };
}

void recurrences_free(Recurrences *all)
{
	g_hash_table_unref(all->by_key);
	g_ptr_array_unref(all->all);
	g_free(all);
}
