#include "analyzer/page/heat.h"

#include "analyzer/stats/union.h"

#include <math.h>

/* Shares of the column's time. */
struct cell {
	float late, waiting;
	uint32_t operations;
	bool measured;
};

struct collector {
	const struct launch *launch;
	struct period period;
	struct bands bands;
	struct cell *cells; /* by rank->index, then column */
	/* By rank->index. The operations of a group wait together, and count once. */
	struct counted {
		struct time_union late, waiting;
	} * counted;
};

static void spread(const struct period *period, struct cell *row, enum heat_layer layer,
		   int64_t start_ns, int64_t end_ns, struct time_union *counted)
{
	double start = period_place(period, start_ns), end = period_place(period, end_ns);
	int64_t before_ns = counted->total_ns;

	if (end_ns <= start_ns)
		return;
	union_add(counted, start_ns, end_ns);

	double new_part = (double)(counted->total_ns - before_ns) / (end_ns - start_ns);

	for (unsigned column = start; column < end && column < period->columns; column++) {
		float *share = layer == HEAT_LATE ? &row[column].late : &row[column].waiting;

		*share += new_part * (MIN(end, column + 1) - MAX(start, column));
		row[column].measured = true;
	}
}

static void on_operations(void *data, const struct op_batch *batch)
{
	const struct collector *collector = data;
	const struct period *period = &collector->period;
	struct cell *row = collector->cells + (size_t)batch->rank->index * period->columns;
	struct counted *counted = &collector->counted[batch->rank->index];

	union_shift(&counted->late, batch->jump_ns);
	union_shift(&counted->waiting, batch->jump_ns);
	for (size_t i = 0; i < batch->count; i++) {
		const struct op_shape *shape = &batch->shapes[batch->shape[i]];
		const struct meeting *meeting = batch->meeting[i];
		int64_t start_ns = batch->start_ns[i], end_ns = batch->end_ns[i];
		int64_t wait_ns = meeting && shape->gpu_timed
					  ? meeting_wait_ns(meeting, start_ns, end_ns)
					  : -1;
		struct cell *cell = &row[period_column(period, end_ns)];

		cell->operations += shape->counted;
		if (wait_ns < 0)
			continue;
		cell->measured = true;
		spread(period, row, HEAT_WAITING, start_ns, start_ns + wait_ns, &counted->waiting);
		/* A pipeline's stages wait for each other's messages by design. */
		if (meeting->aligned && !nt_is_p2p(shape->keys.func) &&
		    meeting->start.comm_rank == shape->comm_rank)
			spread(period, row, HEAT_LATE, meeting->start.second_ns, meeting->start.ns,
			       &counted->late);
	}
}

struct visitor heat_begin(const struct launch *launch, const struct period *period,
			  struct bands bands)
{
	struct collector collector = { launch, *period, bands,
				       g_new0(struct cell,
					      (size_t)launch->ranks->len * period->columns),
				       g_new0(struct counted, launch->ranks->len) };

	return (struct visitor){ g_memdup2(&collector, sizeof(collector)), on_operations,
				 .matches = true };
}

/* The ranks from `first` to before `past` are one band's. */
static void fold_band(const struct collector *collector, unsigned first, unsigned past,
		      struct heat *heat, size_t band)
{
	size_t columns = heat->period.columns;

	for (size_t column = 0; column < columns; column++) {
		float late = NAN, waiting = 0, rate = NAN;
		unsigned measured = 0;

		for (unsigned r = first; r < past; r++) {
			const struct cell *cell = &collector->cells[r * columns + column];

			rate = fminf(rate,
				     cell->operations * 1e9 / period_column_ns(&heat->period));
			if (!cell->measured)
				continue;
			late = fmaxf(late, cell->late);
			waiting += cell->waiting;
			measured++;
		}
		heat->cells[HEAT_LATE][band * columns + column] = late;
		heat->cells[HEAT_WAITING][band * columns + column] =
			measured ? waiting / measured : NAN;
		heat->cells[HEAT_RATE][band * columns + column] = rate > 0 ? rate : NAN;
	}
}

struct heat *heat_end(void *data)
{
	g_autofree struct collector *collector = data;
	const GPtrArray *ranks = collector->launch->ranks;
	struct heat *heat = g_new(struct heat, 1);

	*heat = (struct heat){ collector->period, collector->bands };
	for (int layer = 0; layer < HEAT_LAYERS; layer++)
		heat->cells[layer] = g_new(float, (size_t)heat->bands.count * heat->period.columns);
	for (unsigned band = 0, first = 0, past = 0; band < heat->bands.count;
	     band++, first = past) {
		while (past < ranks->len &&
		       ((struct rank *)ranks->pdata[past])->number / heat->bands.each <= band)
			past++;
		fold_band(collector, first, past, heat, band);
	}
	for (unsigned r = 0; r < ranks->len; r++) {
		union_clear(&collector->counted[r].late);
		union_clear(&collector->counted[r].waiting);
	}
	g_free(collector->cells);
	g_free(collector->counted);
	return heat;
}

void heat_free(struct heat *heat)
{
	for (int layer = 0; layer < HEAT_LAYERS; layer++)
		g_free(heat->cells[layer]);
	g_free(heat);
}
