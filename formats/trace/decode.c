#include "formats/trace/decode.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { MAX_ROW_SIZE = 128 };

struct stored_column {
	const uint8_t *bases; /* or the texts; NULL if the block lacks the column */
	const uint8_t *planes;
	uint64_t origin;
	uint8_t coding, shift, width;
};

/* The buffers have room for the largest block. Only the pages in use are ever touched. */
struct nt_decoder {
	ZSTD_DCtx *zstd;
	const struct nt_table *table;
	size_t rows, shapes;
	struct stored_column columns[NT_MAX_COLUMNS];
	uint16_t shape_of[NT_MAX_ROWS];
	uint64_t bases[NT_MAX_ROWS];
	uint64_t values[2][NT_MAX_ROWS];
	uint64_t structs[NT_MAX_ROWS * (MAX_ROW_SIZE / 8)];
	uint8_t raw[NT_MAX_BLOCK_SIZE];
};

struct input {
	const uint8_t *at, *end;
	bool overrun;
};

struct nt_decoder *nt_decoder_new(void)
{
	struct nt_decoder *decoder = malloc(sizeof(*decoder));

	if (!decoder)
		return NULL;
	decoder->zstd = ZSTD_createDCtx();
	if (decoder->zstd)
		return decoder;
	free(decoder);
	return NULL;
}

void nt_decoder_free(struct nt_decoder *decoder)
{
	if (decoder)
		ZSTD_freeDCtx(decoder->zstd);
	free(decoder);
}

static const uint8_t *take(struct input *in, size_t size)
{
	const uint8_t *taken = in->at;

	in->overrun |= size > (size_t)(in->end - in->at);
	in->at = in->overrun ? in->end : in->at + size;
	return taken;
}

static uint8_t take_byte(struct input *in)
{
	const uint8_t *byte = take(in, 1);

	return in->overrun ? 0 : *byte;
}

static uint64_t take_varint(struct input *in)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = take_byte(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	in->overrun = true;
	return 0;
}

static uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

static bool load_shapes(struct nt_decoder *decoder, struct input *in)
{
	size_t rows = decoder->rows, shapes = take_varint(in);
	int width = (shapes > 1) + (shapes > 256);
	const uint8_t *restrict planes = take(in, width * rows);
	uint16_t *restrict shape_of = decoder->shape_of;
	uint16_t highest = 0;

	if (in->overrun || shapes == 0 || shapes > rows)
		return false;
	decoder->shapes = shapes;
	memset(shape_of, 0, rows * sizeof(*shape_of));
	for (int byte = 0; byte < width; byte++)
		for (size_t i = 0; i < rows; i++)
			shape_of[i] |= planes[byte * rows + i] << 8 * byte;
	for (size_t i = 0; i < rows; i++)
		highest = shape_of[i] > highest ? shape_of[i] : highest;
	return highest < shapes;
}

static bool load_column(struct nt_decoder *decoder, struct input *in, struct stored_column *column)
{
	column->coding = take_byte(in);
	if (column->coding == NT_TEXT) {
		column->bases = in->at;
		for (size_t i = 0; i < decoder->rows && !in->overrun; i++)
			take(in, strnlen((const char *)in->at, in->end - in->at) + 1);
		return !in->overrun;
	}
	column->shift = take_byte(in);
	column->width = take_byte(in);
	column->origin = unzigzag(take_varint(in));
	column->bases = in->at;
	for (size_t s = 0; s < decoder->shapes; s++)
		take_varint(in);
	column->planes = take(in, column->width * decoder->rows);
	return !in->overrun && column->coding < NT_TEXT && column->shift < 64 && column->width <= 8;
}

bool nt_decoder_load(struct nt_decoder *decoder, const struct nt_frame *frame, const void *packed)
{
	size_t size = ZSTD_decompressDCtx(decoder->zstd, decoder->raw, sizeof(decoder->raw), packed,
					  frame->packed_size);

	if (ZSTD_isError(size) || size != frame->raw_size)
		return false;

	struct input in = { decoder->raw, decoder->raw + size };

	decoder->table = nt_table(frame->table);
	decoder->rows = frame->rows;
	memset(decoder->columns, 0, sizeof(decoder->columns));
	if (!decoder->table || !load_shapes(decoder, &in))
		return false;
	while (in.at < in.end) {
		unsigned id = take_byte(&in);
		struct stored_column column = { 0 };

		if (!load_column(decoder, &in, &column))
			return false;
		if (id >= decoder->table->column_count)
			continue;
		if (column.coding != decoder->table->columns[id].coding)
			return false;
		decoder->columns[id] = column;
	}
	return true;
}

size_t nt_decode_shape_count(const struct nt_decoder *decoder)
{
	return decoder->shapes;
}

const uint16_t *nt_decode_shapes(const struct nt_decoder *decoder)
{
	return decoder->shape_of;
}

static void read_bases(struct nt_decoder *decoder, const struct stored_column *column)
{
	struct input in = { column->bases, column->planes };

	for (size_t s = 0; s < decoder->shapes; s++)
		decoder->bases[s] = column->bases ? unzigzag(take_varint(&in)) : 0;
}

/* Inlined with a constant width, this is a few loads in the loop that uses the value. */
static inline uint64_t rest_at(const uint8_t *planes, size_t rows, size_t row, int width)
{
	uint64_t rest = 0;

	for (int byte = 0; byte < width; byte++)
		rest |= (uint64_t)planes[byte * rows + row] << 8 * byte;
	return rest;
}

static inline __attribute__((always_inline)) void
restore(struct nt_decoder *decoder, const struct stored_column *column, int width,
	const uint64_t *restrict before, uint64_t *restrict values)
{
	const uint16_t *restrict shape_of = decoder->shape_of;
	const uint8_t *restrict planes = column->planes;
	uint64_t *restrict bases = decoder->bases;
	uint64_t value = column->origin;
	size_t rows = decoder->rows;
	int shift = column->shift;

	switch (column->coding) {
	case NT_DELTA:
		for (size_t i = 0; i < rows; i++)
			values[i] = value +=
				bases[shape_of[i]] + (rest_at(planes, rows, i, width) << shift);
		break;
	case NT_AFTER:
		for (size_t i = 0; i < rows; i++) {
			values[i] = value +=
				bases[shape_of[i]] + (rest_at(planes, rows, i, width) << shift);
			value += before[i];
		}
		break;
	case NT_COUNTER:
		for (size_t i = 0; i < rows; i++)
			values[i] = bases[shape_of[i]] +=
				unzigzag(rest_at(planes, rows, i, width) << shift);
		break;
	default:
		for (size_t i = 0; i < rows; i++)
			values[i] = bases[shape_of[i]] + (rest_at(planes, rows, i, width) << shift);
	}
}

void nt_decode_column(struct nt_decoder *decoder, unsigned id, const uint64_t *before,
		      uint64_t *values)
{
	const struct stored_column *column = &decoder->columns[id];

	read_bases(decoder, column);
	switch (column->width) {
	case 0:
		restore(decoder, column, 0, before, values);
		break;
	case 1:
		restore(decoder, column, 1, before, values);
		break;
	case 2:
		restore(decoder, column, 2, before, values);
		break;
	case 3:
		restore(decoder, column, 3, before, values);
		break;
	default:
		restore(decoder, column, column->width, before, values);
	}
}

void *nt_decode_keys(struct nt_decoder *decoder)
{
	const struct nt_table *table = decoder->table;

	memset(decoder->structs, 0, decoder->shapes * table->row_size);
	for (unsigned id = 0; table->columns[id].coding == NT_KEY; id++) {
		read_bases(decoder, &decoder->columns[id]);
		nt_column_scatter(&table->columns[id], decoder->structs, table->row_size,
				  decoder->shapes, decoder->bases);
	}
	return decoder->structs;
}

static void scatter_texts(struct nt_decoder *decoder, unsigned id)
{
	const char *text = (const char *)decoder->columns[id].bases;
	char *field = (char *)decoder->structs + decoder->table->columns[id].offset;

	for (size_t i = 0; i < decoder->rows; i++, field += decoder->table->row_size) {
		*(const char **)field = text ? text : "";
		if (text)
			text += strlen(text) + 1;
	}
}

void *nt_decode_rows(struct nt_decoder *decoder)
{
	const struct nt_table *table = decoder->table;

	for (unsigned id = 0; id < table->column_count; id++) {
		if (table->columns[id].coding == NT_TEXT) {
			scatter_texts(decoder, id);
			continue;
		}
		nt_decode_column(decoder, id, decoder->values[~id & 1], decoder->values[id & 1]);
		nt_column_scatter(&table->columns[id], decoder->structs, table->row_size,
				  decoder->rows, decoder->values[id & 1]);
	}
	return decoder->structs;
}
