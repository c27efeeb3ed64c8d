#include "analyzer/run/batch.h"

#include "analyzer/run/meetings.h"

#include <string.h>

/* Whatever a file claims, sums and differences of its times then cannot overflow. */
#define TIME_MASK ((INT64_C(1) << 61) - 1)
#define DURATION_MASK ((INT64_C(1) << 52) - 1)

static struct batch *batch_new(const struct rank *rank, size_t rows, size_t shapes,
			       bool has_exchange)
{
	size_t words = (6 + 2 * has_exchange) * rows;
	size_t size = sizeof(struct batch) +
		      shapes * (sizeof(struct op_shape) + sizeof(struct stream_run)) + words * 8 +
		      rows * 4;
	struct batch *batch = g_malloc(size);

	*batch = (struct batch){ .view = { .rank = rank, .count = rows, .shape_count = shapes },
				 .size = size };
	batch->view.shapes = batch->shapes = (struct op_shape *)(batch + 1);
	batch->runs = (struct stream_run *)(batch->shapes + shapes);
	batch->view.id = batch->id = (uint64_t *)(batch->runs + shapes);
	batch->view.seq = batch->seq = batch->id + rows;
	batch->view.issue_ns = batch->issue_ns = (int64_t *)(batch->seq + rows);
	batch->view.start_ns = batch->start_ns = batch->issue_ns + rows;
	batch->view.end_ns = batch->end_ns = batch->start_ns + rows;
	batch->meeting = (struct meeting **)(batch->end_ns + rows);
	if (has_exchange) {
		batch->view.sent = batch->sent = (uint64_t *)(batch->meeting + rows);
		batch->view.received = batch->received = batch->sent + rows;
	}
	batch->view.shape = batch->shape = (uint16_t *)(batch->id + words);
	batch->order = batch->shape + rows;
	return batch;
}

void batch_free(struct batch *batch)
{
	g_free(batch);
}

static bool has_exchange(const struct nt_operation *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (keys[i].numbering == NT_BY_EXCHANGE)
			return true;
	return false;
}

/* NCCL moves the bytes of a gather or a broadcast whatever their type, so only reductions and
 * their element types must agree. A folded all-to-all is checked through its messages. */
uint64_t operation_signature(const struct nt_operation *row)
{
	uint64_t bytes = row->count * nt_type_size(row->type);

	return (bytes * 31 + (nt_reduces(row->func) ? row->type : 0)) * 0x9e3779b97f4a7c15u +
	       (nt_is_rooted(row->func) ? row->peer : 0);
}

static void describe_shape(struct op_shape *shape, const struct rank *rank,
			   const struct nt_operation *keys, struct meetings *meetings)
{
	const struct membership *membership = rank_membership(rank, keys->comm);

	*shape = (struct op_shape){ .keys = *keys };
	if (!membership)
		return;
	shape->keys.func = keys->func < NT_FUNC_COUNT ? keys->func : NT_FUNC_OTHER;
	shape->comm = membership->comm;
	shape->comm_rank = membership->rank;
	shape->bytes = keys->count * nt_type_size(keys->type);
	shape->size = nt_operation_size(keys->func, shape->bytes, shape->comm->size);
	shape->signature = operation_signature(keys);
	shape->mark = (shape->signature * 0xff51afd7ed558ccdu +
		       (keys->algo << 24 | keys->proto << 16 | keys->timing << 8 | keys->status)) *
		      0x9e3779b97f4a7c15u;
	shape->counted = keys->status < NT_CALLED;
	shape->gpu_timed = shape->counted &&
			   (keys->timing == NT_GPU_TIMED || keys->timing == NT_GPU_END_EARLY);
	shape->stream = meetings_stream(meetings, shape);
}

static void keep_rows(struct batch *batch,
		      bool (*keep)(const struct batch *, size_t, const int64_t *),
		      const int64_t *range)
{
	size_t kept = 0;

	for (size_t i = 0; i < batch->view.count; i++) {
		if (!keep(batch, i, range))
			continue;
		batch->shape[kept] = batch->shape[i];
		batch->id[kept] = batch->id[i];
		batch->seq[kept] = batch->seq[i];
		batch->issue_ns[kept] = batch->issue_ns[i];
		batch->start_ns[kept] = batch->start_ns[i];
		batch->end_ns[kept] = batch->end_ns[i];
		batch->meeting[kept] = batch->meeting[i];
		if (batch->sent) {
			batch->sent[kept] = batch->sent[i];
			batch->received[kept] = batch->received[i];
		}
		kept++;
	}
	batch->view.count = kept;
}

static bool has_comm(const struct batch *batch, size_t row, const int64_t *unused)
{
	return batch->shapes[batch->shape[row]].comm;
}

static bool is_in_range(const struct batch *batch, size_t row, const int64_t *range)
{
	int64_t time_ns = MAX(batch->issue_ns[row], batch->end_ns[row]);

	return time_ns >= range[0] && time_ns <= range[1];
}

void batch_trim(struct batch *batch, int64_t from_ns, int64_t to_ns)
{
	if (batch->oldest_ns < from_ns || batch->newest_ns > to_ns)
		keep_rows(batch, is_in_range, (int64_t[]){ from_ns, to_ns });
}

static void find_span(struct batch *batch)
{
	const int64_t *restrict issue_ns = batch->issue_ns, *restrict end_ns = batch->end_ns;
	int64_t oldest_ns = INT64_MAX, newest_ns = INT64_MIN;

	for (size_t i = 0; i < batch->view.count; i++) {
		oldest_ns = MIN(oldest_ns, MAX(issue_ns[i], end_ns[i]));
		newest_ns = MAX(newest_ns, MAX(issue_ns[i], end_ns[i]));
	}
	batch->oldest_ns = oldest_ns;
	batch->newest_ns = newest_ns;
}

#define COPY_COLUMN(name) memcpy(rest->name, batch->name + first, rows * sizeof(*rest->name))

void batch_split(struct batch *batch, size_t first)
{
	size_t rows = batch->view.count - first, shapes = batch->view.shape_count;
	struct batch *rest = batch_new(batch->view.rank, rows, shapes, batch->sent);

	memcpy(rest->shapes, batch->shapes, shapes * sizeof(*rest->shapes));
	COPY_COLUMN(shape);
	COPY_COLUMN(id);
	COPY_COLUMN(seq);
	COPY_COLUMN(issue_ns);
	COPY_COLUMN(start_ns);
	COPY_COLUMN(end_ns);
	COPY_COLUMN(meeting);
	if (batch->sent) {
		COPY_COLUMN(sent);
		COPY_COLUMN(received);
	}
	rest->view.meeting = (const struct meeting *const *)rest->meeting;
	rest->view.in_flight = batch->view.in_flight;
	rest->joined_step = batch->joined_step;
	rest->next = batch->next;
	rest->view.later_from_ns = batch->view.later_from_ns;
	find_span(rest);
	for (size_t i = 0; i < rows; i++)
		batch->view.later_from_ns = MIN(batch->view.later_from_ns, rest->start_ns[i]);
	batch->view.count = first;
	batch->next = rest;
}

/* end_ns holds the durations until now. */
static void finish_times(struct batch *batch)
{
	int64_t *restrict issue_ns = batch->issue_ns, *restrict start_ns = batch->start_ns,
			  *restrict end_ns = batch->end_ns;
	bool any_untimed = false;

	for (size_t s = 0; s < batch->view.shape_count; s++)
		any_untimed |= batch->shapes[s].keys.timing == NT_UNTIMED;
	for (size_t i = 0; any_untimed && i < batch->view.count; i++) {
		if (batch->shapes[batch->shape[i]].keys.timing == NT_UNTIMED) {
			start_ns[i] = issue_ns[i];
			end_ns[i] = 0;
		}
	}
	for (size_t i = 0; i < batch->view.count; i++) {
		issue_ns[i] &= TIME_MASK;
		start_ns[i] &= TIME_MASK;
		end_ns[i] = start_ns[i] + (end_ns[i] & DURATION_MASK);
	}
	find_span(batch);
}

/* A counting sort, so that matching works through one stream at a time. */
static void sort_by_stream(struct batch *batch)
{
	size_t shapes = batch->view.shape_count, rows = batch->view.count;
	g_autofree unsigned *run_of = g_new(unsigned, 2 * shapes);
	g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
	unsigned *next = run_of + shapes, begin = 0;

	for (size_t s = 0; s < shapes; s++) {
		struct stream *stream = (struct stream *)batch->shapes[s].stream;

		run_of[s] = GPOINTER_TO_UINT(g_hash_table_lookup(runs, stream)) - 1;
		if (run_of[s] == G_MAXUINT) {
			run_of[s] = batch->run_count++;
			batch->runs[run_of[s]] = (struct stream_run){ stream, batch };
			g_hash_table_insert(runs, stream, GUINT_TO_POINTER(batch->run_count));
		}
		next[s] = 0;
	}
	for (size_t i = 0; i < rows; i++)
		next[run_of[batch->shape[i]]]++;
	for (size_t r = 0; r < batch->run_count; r++) {
		batch->runs[r].begin = begin;
		batch->runs[r].end = begin += next[r];
		next[r] = batch->runs[r].begin;
	}
	for (size_t i = 0; i < rows; i++)
		batch->order[next[run_of[batch->shape[i]]]++] = i;
}

static struct batch *finish(struct batch *batch, const struct nt_operation *keys,
			    struct meetings *meetings)
{
	bool all_known = true;

	for (size_t s = 0; s < batch->view.shape_count; s++) {
		describe_shape(&batch->shapes[s], batch->view.rank, &keys[s], meetings);
		all_known &= batch->shapes[s].comm != NULL;
	}
	if (!all_known)
		keep_rows(batch, has_comm, NULL);
	if (!batch->view.count) {
		batch_free(batch);
		return NULL;
	}
	finish_times(batch);
	sort_by_stream(batch);
	return batch;
}

struct batch *batch_decode(const struct rank *rank, struct nt_decoder *decoder, size_t rows,
			   struct meetings *meetings)
{
	size_t shapes = nt_decode_shape_count(decoder);
	const struct nt_operation *keys = nt_decode_keys(decoder);
	struct batch *batch = batch_new(rank, rows, shapes, has_exchange(keys, shapes));
	uint64_t *durations = (uint64_t *)batch->end_ns;

	memcpy(batch->shape, nt_decode_shapes(decoder), rows * sizeof(*batch->shape));
	nt_decode_column(decoder, NT_OP_ID, NULL, batch->id);
	nt_decode_column(decoder, NT_OP_SEQ, NULL, batch->seq);
	nt_decode_column(decoder, NT_OP_ISSUE, NULL, (uint64_t *)batch->issue_ns);
	nt_decode_column(decoder, NT_OP_DURATION, NULL, durations);
	nt_decode_column(decoder, NT_OP_START, durations, (uint64_t *)batch->start_ns);
	if (batch->sent) {
		nt_decode_column(decoder, NT_OP_SENT, NULL, batch->sent);
		nt_decode_column(decoder, NT_OP_RECEIVED, NULL, batch->received);
	}
	return finish(batch, keys, meetings);
}

struct batch *batch_of_rows(const struct rank *rank, const struct nt_operation *rows, size_t count,
			    struct meetings *meetings)
{
	struct batch *batch = batch_new(rank, count, count, has_exchange(rows, count));

	batch->view.in_flight = true;
	for (size_t i = 0; i < count; i++) {
		batch->shape[i] = i;
		batch->id[i] = rows[i].id;
		batch->seq[i] = rows[i].seq;
		batch->issue_ns[i] = rows[i].issue_ns;
		batch->start_ns[i] = rows[i].start_ns;
		batch->end_ns[i] = rows[i].duration_ns;
		if (batch->sent) {
			batch->sent[i] = rows[i].sent;
			batch->received[i] = rows[i].received;
		}
	}
	return finish(batch, rows, meetings);
}

/* `rate` is the drift times 2^32. */
static void shift_column(int64_t *restrict times, size_t count, int64_t at_ns, int64_t offset_ns,
			 int32_t rate)
{
	for (size_t i = 0; i < count; i++)
		times[i] -=
			offset_ns + ((int64_t)((uint64_t)((times[i] - at_ns) >> 10) * rate) >> 22);
}

void batch_align(struct batch *batch, const struct clock_model *model)
{
	int64_t at_ns = batch->newest_ns, offset_ns = at_ns - clock_aligned(model, at_ns);
	int32_t rate = model->drift * 0x1p32;

	batch->clock = *model;
	batch->open_until_ns = clock_aligned(model, batch->view.rank->last.time_ns);
	if (!offset_ns && !rate)
		return;
	shift_column(batch->issue_ns, batch->view.count, at_ns, offset_ns, rate);
	shift_column(batch->start_ns, batch->view.count, at_ns, offset_ns, rate);
	shift_column(batch->end_ns, batch->view.count, at_ns, offset_ns, rate);
	if (batch->view.later_from_ns)
		shift_column(&batch->view.later_from_ns, 1, at_ns, offset_ns, rate);
	shift_column(&batch->oldest_ns, 1, at_ns, offset_ns, rate);
	shift_column(&batch->newest_ns, 1, at_ns, offset_ns, rate);
}
