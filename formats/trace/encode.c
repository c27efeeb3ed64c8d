#include "formats/trace/encode.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { MAX_VARINT = 10, COLUMN_HEAD = 4 + 2 * MAX_VARINT, WORTH_OWN_CODES = 512 };

struct nt_encoder {
	ZSTD_CCtx *zstd;
	size_t max_rows;
	size_t slot_count;

	size_t rows, shapes;
	uint16_t *shape_of;  /* by row */
	uint16_t *first_row; /* by shape */
	uint16_t *slots;     /* a hash table of shape + 1 */
	uint64_t *values, *previous_column, *rests, *bases;

	uint8_t *piece; /* raw bytes on their way to zstd */
	size_t raw_size;
	ZSTD_outBuffer out;
	bool failed;
};

struct nt_encoder *nt_encoder_new(size_t max_rows)
{
	struct nt_encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder)
		return NULL;
	encoder->max_rows = max_rows;
	encoder->slot_count = 2 * max_rows + 1;
	encoder->zstd = ZSTD_createCCtx();
	encoder->shape_of = calloc(2 * max_rows + encoder->slot_count, sizeof(uint16_t));
	encoder->values = calloc(4 * max_rows, sizeof(uint64_t));
	encoder->piece = malloc(COLUMN_HEAD + MAX_VARINT * max_rows);
	if (!encoder->zstd || !encoder->shape_of || !encoder->values || !encoder->piece) {
		nt_encoder_free(encoder);
		return NULL;
	}
	encoder->first_row = encoder->shape_of + max_rows;
	encoder->slots = encoder->first_row + max_rows;
	encoder->previous_column = encoder->values + max_rows;
	encoder->rests = encoder->previous_column + max_rows;
	encoder->bases = encoder->rests + max_rows;

	/* Repeats are never far apart here, and a small window keeps the plugin small. */
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 3);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, 14);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, 12);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_chainLog, 12);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_checksumFlag, 1);
	return encoder;
}

void nt_encoder_free(struct nt_encoder *encoder)
{
	if (!encoder)
		return;
	ZSTD_freeCCtx(encoder->zstd);
	free(encoder->shape_of);
	free(encoder->values);
	free(encoder->piece);
	free(encoder->out.dst);
	free(encoder);
}

static bool make_room(ZSTD_outBuffer *out)
{
	size_t size = out->size ? 2 * out->size : 1 << 15;
	void *grown;

	if (out->pos < out->size)
		return true;
	grown = realloc(out->dst, size);
	if (!grown)
		return false;
	out->dst = grown;
	out->size = size;
	return true;
}

static void emit(struct nt_encoder *encoder, const void *bytes, size_t size, ZSTD_EndDirective end)
{
	ZSTD_inBuffer in = { bytes, size, 0 };

	encoder->raw_size += size;
	while (!encoder->failed) {
		size_t left = ZSTD_compressStream2(encoder->zstd, &encoder->out, &in, end);

		encoder->failed = ZSTD_isError(left) || !make_room(&encoder->out);
		if (end == ZSTD_e_continue ? in.pos == in.size : left == 0)
			break;
	}
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

static uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}

/* Ends a zstd block at each large plane, which then gets entropy codes of its own. */
static void emit_planes(struct nt_encoder *encoder, int shift, int width)
{
	ZSTD_EndDirective end = encoder->rows >= WORTH_OWN_CODES ? ZSTD_e_flush : ZSTD_e_continue;
	const uint64_t *restrict rests = encoder->rests;
	uint8_t *restrict plane = encoder->piece;
	size_t rows = encoder->rows;

	if (width)
		emit(encoder, NULL, 0, end);
	for (int byte = 0; byte < width; byte++) {
		for (size_t i = 0; i < rows; i++)
			plane[i] = rests[i] >> (shift + 8 * byte);
		emit(encoder, plane, rows, end);
	}
}

static bool same_keys(const struct nt_table *table, const char *a, const char *b)
{
	for (const struct nt_column *c = table->columns; c->coding == NT_KEY; c++)
		for (unsigned at = c->offset; at < c->offset + c->size; at++)
			if (a[at] != b[at])
				return false;
	return true;
}

/* Key columns come first in a table. */
static void find_shapes(struct nt_encoder *encoder, const struct nt_table *table, const char *rows,
			size_t stride)
{
	uint64_t *hashes = encoder->rests;

	memset(hashes, 0, encoder->rows * sizeof(*hashes));
	for (const struct nt_column *c = table->columns; c->coding == NT_KEY; c++) {
		nt_column_gather(c, rows, stride, encoder->rows, encoder->values);
		for (size_t i = 0; i < encoder->rows; i++)
			hashes[i] = (hashes[i] + encoder->values[i]) * 0x9e3779b97f4a7c15u + 1;
	}
	memset(encoder->slots, 0, encoder->slot_count * sizeof(*encoder->slots));
	encoder->shapes = 0;
	for (size_t i = 0; i < encoder->rows; i++) {
		size_t at = (hashes[i] >> 32) * encoder->slot_count >> 32;
		uint16_t *slots = encoder->slots;

		while (slots[at] && !same_keys(table, rows + i * stride,
					       rows + encoder->first_row[slots[at] - 1] * stride))
			at = (at + 1) % encoder->slot_count;
		if (!slots[at]) {
			encoder->first_row[encoder->shapes++] = i;
			slots[at] = encoder->shapes;
		}
		encoder->shape_of[i] = slots[at] - 1;
	}
}

static void emit_shapes(struct nt_encoder *encoder)
{
	uint8_t *end = put_varint(encoder->piece, encoder->shapes);

	emit(encoder, encoder->piece, end - encoder->piece, ZSTD_e_continue);
	for (size_t i = 0; i < encoder->rows; i++)
		encoder->rests[i] = encoder->shape_of[i];
	emit_planes(encoder, 0, (encoder->shapes > 1) + (encoder->shapes > 256));
}

static void subtract_least_of_shape(struct nt_encoder *encoder, size_t first)
{
	int64_t *least = (int64_t *)encoder->bases;
	uint64_t *rests = encoder->rests;

	for (size_t s = 0; s < encoder->shapes; s++)
		least[s] = INT64_MAX;
	for (size_t i = first; i < encoder->rows; i++)
		if ((int64_t)rests[i] < least[encoder->shape_of[i]])
			least[encoder->shape_of[i]] = rests[i];
	if (first && least[0] == INT64_MAX)
		least[0] = 0;
	for (size_t i = first; i < encoder->rows; i++)
		rests[i] -= least[encoder->shape_of[i]];
}

/* Fills bases and rests from values, and returns the column's origin. */
static uint64_t predict(struct nt_encoder *encoder, enum nt_coding coding)
{
	const uint64_t *values = encoder->values;
	uint64_t *rests = encoder->rests;

	if (coding == NT_PLAIN) {
		memcpy(rests, values, encoder->rows * sizeof(*rests));
		subtract_least_of_shape(encoder, 0);
		return 0;
	}
	if (coding == NT_COUNTER) {
		for (size_t s = 0; s < encoder->shapes; s++)
			encoder->bases[s] = values[encoder->first_row[s]];
		for (size_t i = 0; i < encoder->rows; i++) {
			rests[i] = zigzag(values[i] - encoder->bases[encoder->shape_of[i]]);
			encoder->bases[encoder->shape_of[i]] = values[i];
		}
		for (size_t s = 0; s < encoder->shapes; s++)
			encoder->bases[s] = values[encoder->first_row[s]];
		return 0;
	}
	rests[0] = 0;
	for (size_t i = 1; i < encoder->rows; i++)
		rests[i] = values[i] - values[i - 1] -
			   (coding == NT_AFTER ? encoder->previous_column[i - 1] : 0);
	subtract_least_of_shape(encoder, 1);
	return values[0] - encoder->bases[0];
}

static void emit_numbers(struct nt_encoder *encoder, unsigned id, const struct nt_column *column,
			 const char *rows, size_t stride)
{
	uint64_t origin = 0, bits = 0;
	uint8_t *at = encoder->piece;
	int shift = 0, width = 0;

	if (column->coding == NT_KEY) {
		for (size_t s = 0; s < encoder->shapes; s++)
			encoder->bases[s] =
				nt_field_get(column, rows + encoder->first_row[s] * stride);
	} else {
		nt_column_gather(column, rows, stride, encoder->rows, encoder->values);
		origin = predict(encoder, column->coding);
		memcpy(encoder->previous_column, encoder->values, encoder->rows * sizeof(uint64_t));
		for (size_t i = 0; i < encoder->rows; i++)
			bits |= encoder->rests[i];
	}
	if (bits) {
		shift = __builtin_ctzll(bits);
		width = (64 - __builtin_clzll(bits >> shift) + 7) / 8;
	}
	*at++ = id;
	*at++ = column->coding;
	*at++ = shift;
	*at++ = width;
	at = put_varint(at, zigzag(origin));
	for (size_t s = 0; s < encoder->shapes; s++)
		at = put_varint(at, zigzag(encoder->bases[s]));
	emit(encoder, encoder->piece, at - encoder->piece, ZSTD_e_continue);
	emit_planes(encoder, shift, width);
}

static void emit_texts(struct nt_encoder *encoder, unsigned id, const struct nt_column *column,
		       const char *rows, size_t stride)
{
	emit(encoder, (uint8_t[]){ id, NT_TEXT }, 2, ZSTD_e_continue);
	for (size_t i = 0; i < encoder->rows; i++) {
		const char *text = *(const char *const *)(rows + i * stride + column->offset);

		emit(encoder, text ? text : "", text ? strlen(text) + 1 : 1, ZSTD_e_continue);
	}
}

const uint8_t *nt_encode(struct nt_encoder *encoder, struct nt_frame *frame, const void *rows,
			 size_t stride)
{
	const struct nt_table *table = nt_table(frame->table);

	encoder->out.pos = 0;
	if (frame->rows == 0 || frame->rows > encoder->max_rows || !make_room(&encoder->out))
		return NULL;
	encoder->out.pos = NT_HEADER_SIZE;
	encoder->rows = frame->rows;
	encoder->raw_size = 0;
	encoder->failed = false;
	ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);

	find_shapes(encoder, table, rows, stride);
	emit_shapes(encoder);
	for (unsigned id = 0; id < table->column_count; id++) {
		const struct nt_column *column = &table->columns[id];

		(column->coding == NT_TEXT ? emit_texts : emit_numbers)(encoder, id, column, rows,
									stride);
	}
	emit(encoder, NULL, 0, ZSTD_e_end);
	if (encoder->failed || encoder->raw_size > NT_MAX_BLOCK_SIZE)
		return NULL;

	frame->version = NT_FORMAT_VERSION;
	frame->raw_size = encoder->raw_size;
	frame->packed_size = encoder->out.pos - NT_HEADER_SIZE;
	nt_frame_pack(frame, encoder->out.dst);
	return encoder->out.dst;
}
