#include "analyzer/compare/timings.h"

#include "analyzer/run/keys.h"
#include "analyzer/stats/steps.h"

enum { SIZE_BITS = 6 };

/* A tree for each rank and each communicator, which is how the sweep shares out its work. */
struct collector {
	GTree **by_rank, **by_comm;
};

int subject_order(const struct subject *a, const struct subject *b)
{
	const int left[] = { (int)a->kind, a->func, a->ranks, a->hosts, a->rank, a->peer };
	const int right[] = { (int)b->kind, b->func, b->ranks, b->hosts, b->rank, b->peer };

	for (size_t i = 0; i < G_N_ELEMENTS(left); i++)
		if (left[i] != right[i])
			return ORDER(left[i], right[i]);
	return ORDER(a->size, b->size);
}

static int cell_order(const void *left, const void *right, void *unused)
{
	const struct cell *a = left, *b = right;
	int order = subject_order(&a->subject, &b->subject);

	return order ? order : ORDER(a->part, b->part);
}

static void cell_free(void *data)
{
	struct cell *cell = data;

	sketch_clear(&cell->values);
	sketch_clear(&cell->longest);
	g_free(cell);
}

static GTree *cells_new(void)
{
	return g_tree_new_full(cell_order, NULL, cell_free, NULL);
}

static struct cell *cell_of(GTree *cells, struct subject subject, unsigned part)
{
	struct cell wanted = { subject, part }, *cell = g_tree_lookup(cells, &wanted);

	if (!cell) {
		cell = g_memdup2(&wanted, sizeof(wanted));
		g_tree_insert(cells, cell, cell);
	}
	return cell;
}

static uint64_t rounded_size(uint64_t size)
{
	unsigned shift = MAX(g_bit_storage(size), SIZE_BITS) - SIZE_BITS;

	return (size + (UINT64_C(1) << shift >> 1)) >> shift << shift;
}

static struct subject subject_of(const struct stream *stream, uint64_t size)
{
	const struct comm *comm = stream->comm;
	struct subject subject = { OF_SIZE, stream->func, comm->size, (int)comm->hosts,
				   .size = rounded_size(size) };

	if (stream->func == NT_SEND) {
		const struct rank *from = comm->members[stream->source],
				  *to = comm->members[stream->destination];

		subject.ranks = 2;
		subject.hosts = from && to && from->host_index == to->host_index ? 1 : 2;
	}
	return subject;
}

static void on_meeting(void *data, const struct stream *stream, const struct meeting *meeting)
{
	if (!meeting_happened(meeting))
		return;

	uint64_t size =
		meeting->size / (stream->numbering == NT_BY_EXCHANGE ? meeting->arrived : 1);
	struct cell *cell = cell_of(((struct collector *)data)->by_comm[stream->comm->index],
				    subject_of(stream, size), 0);
	int64_t transfer_ns = meeting_transfer_ns(meeting);

	cell->count++;
	if (meeting->algo && meeting->algo < nt_algos.count && meeting->proto < METHOD_PROTOS)
		cell->methods |= UINT64_C(1) << (meeting->algo * METHOD_PROTOS + meeting->proto);
	if (transfer_ns > 0)
		sketch_add(&cell->values, transfer_ns);
	if (meeting->timed)
		sketch_add(&cell->longest, meeting->longest_ns);
}

static void on_operations(void *data, const struct op_batch *batch)
{
	GTree *cells = ((struct collector *)data)->by_rank[batch->rank->index];
	g_autofree struct cell **by_shape = g_new0(struct cell *, batch->shape_count);

	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		const struct meeting *meeting = batch->meeting[i];
		struct cell **cell = &by_shape[batch->shape[i]];

		if (!meeting || !meeting->aligned || nt_is_p2p(shape->keys.func) ||
		    meeting_wait_ns(meeting, batch->start_ns[i], batch->end_ns[i]) < 0)
			continue;
		if (!*cell)
			*cell = cell_of(cells,
					(struct subject){ OF_RANK, .rank = batch->rank->number },
					shape->keys.func << 8 | g_bit_storage(shape->size));
		(*cell)->count++;
		sketch_add(&(*cell)->values,
			   MAX(batch->start_ns[i] - meeting->start.second_ns, 0) / 1000);
	}
}

static void on_transfers(void *data, const struct rank *rank, const struct nt_transfer *rows,
			 size_t count)
{
	for (const struct nt_transfer *row = rows; row < rows + count; row++) {
		struct subject link = { OF_LINK, .rank = member_number(rank, row->comm, row->rank),
					.peer = member_number(rank, row->comm, row->peer) };
		struct cell *cell;

		if (!row->is_send || !row->bytes || row->busy_ns <= 0 || row->open_steps ||
		    link.rank < 0 || link.peer < 0)
			continue;
		cell = cell_of(((struct collector *)data)->by_rank[rank->index], link,
			       g_bit_storage(row->bytes));
		cell->count++;
		cell->bytes += row->bytes;
		sketch_add(
			&cell->values,
			(int64_t)MIN((double)row->busy_ns * 0x1p20 / (double)row->bytes, 0x1p52));
	}
}

static gboolean merge_cell(void *key, void *value, void *cells)
{
	const struct cell *part = value;
	struct cell *sum = cell_of(cells, part->subject, part->part);

	sketch_merge(&sum->values, &part->values);
	sketch_merge(&sum->longest, &part->longest);
	sum->count += part->count;
	sum->bytes += part->bytes;
	sum->methods |= part->methods;
	return FALSE;
}

static void add_steps(GTree *cells, const Steps *steps)
{
	for (unsigned i = 0; steps->count && i < steps->stretches->len; i++) {
		const struct step_stretch *stretch =
			&g_array_index(steps->stretches, struct step_stretch, i);
		struct cell *cell = cell_of(cells, (struct subject){ OF_STEP }, 0);

		cell->count += stretch->steps;
		if (stretch->steps)
			sketch_add(&cell->values,
				   MAX(stretch->total_ns, 0) / (int64_t)stretch->steps);
	}
}

Timings *timings_collect(struct launch *launch, const struct sweep_range *range, GError **error)
{
	unsigned parts = launch->ranks->len + launch->comms->len;
	g_autofree GTree **trees = g_new(GTree *, parts + 1);
	struct collector collector = { trees, trees + launch->ranks->len };
	const struct visitor visitors[] = {
		{ &collector, .operations = on_operations, .transfers = on_transfers,
		  .meeting = on_meeting },
		steps_begin(launch),
	};
	g_autoptr(Timings) timings = g_new(Timings, 1);
	bool swept;

	for (unsigned i = 0; i < parts; i++)
		trees[i] = cells_new();
	swept = sweep(launch, range, visitors, G_N_ELEMENTS(visitors), NULL, error);

	g_autoptr(Steps) steps = steps_end(visitors[1].data);

	timings->cells = cells_new();
	timings->span_ns = CLAMP(range->to_ns, launch->start_ns, launch->end_ns) -
			   CLAMP(range->from_ns, launch->start_ns, launch->end_ns);
	add_steps(timings->cells, steps);
	for (unsigned i = 0; i < parts; i++) {
		g_tree_foreach(trees[i], merge_cell, timings->cells);
		g_tree_unref(trees[i]);
	}
	return swept ? g_steal_pointer(&timings) : NULL;
}

void timings_free(Timings *timings)
{
	g_tree_unref(timings->cells);
	g_free(timings);
}
