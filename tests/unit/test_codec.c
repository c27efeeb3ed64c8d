/* Whatever is encoded comes back, for every table; a damaged block never does. */
#include "formats/trace/decode.h"
#include "formats/trace/encode.h"
#include "tests/unit/unit.h"

#include <glib.h>

enum { MAX_ROWS = 700 };

/* Constant, small, steadily rising or wholly random, so that every width is met. */
static void fill_column(GRand *rand, uint64_t *values, size_t count)
{
	int bits = g_rand_int_range(rand, 0, 65), shift = g_rand_int_range(rand, 0, 8);
	bool rising = g_rand_boolean(rand);

	for (size_t i = 0; i < count; i++) {
		uint64_t noise = (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand);

		values[i] = (bits ? noise >> (64 - bits) << shift : 7) +
			    (rising && i ? values[i - 1] : 0);
	}
}

static char *random_rows(GRand *rand, const struct nt_table *table, size_t count)
{
	static const char *const texts[] = { "", "dp", "caf\xc3\xa9 <b>" };
	char *rows = g_malloc0(count * table->row_size);
	uint64_t values[MAX_ROWS];

	for (unsigned c = 0; c < table->column_count; c++) {
		const struct nt_column *column = &table->columns[c];

		fill_column(rand, values, count);
		for (size_t i = 0; i < count; i++) {
			if (column->coding == NT_TEXT)
				values[i] = (uintptr_t)texts[values[i] % G_N_ELEMENTS(texts)];
			else if (column->coding == NT_KEY && count % 2)
				values[i] &= c < 2;
		}
		nt_column_scatter(column, rows, table->row_size, count, values);
	}
	return rows;
}

static void assert_same_rows(const struct nt_table *table, const char *a, const char *b,
			     size_t count)
{
	for (size_t at = 0; at < count * table->row_size; at += table->row_size) {
		for (unsigned c = 0; c < table->column_count; c++) {
			int64_t written = nt_field_get(&table->columns[c], a + at);
			int64_t read = nt_field_get(&table->columns[c], b + at);

			if (table->columns[c].coding == NT_TEXT)
				assert_string_equal((const char *)written, (const char *)read);
			else
				assert_int_equal(written, read);
		}
	}
}

static void every_table_round_trips(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct nt_encoder *encoder = nt_encoder_new(MAX_ROWS);
	struct nt_decoder *decoder = nt_decoder_new();

	for (int round = 0; round < 400; round++) {
		struct nt_frame read, frame = {
			.table = g_rand_int_range(rand, NT_FACTS, NT_TABLE_END),
			.rows = g_rand_int_range(rand, 1, round % 4 ? MAX_ROWS : 4),
		};
		const struct nt_table *table = nt_table(frame.table);
		g_autofree char *rows = random_rows(rand, table, frame.rows);
		const uint8_t *bytes = nt_encode(encoder, &frame, rows, table->row_size);

		assert_true(nt_frame_unpack(bytes, &read));
		assert_true(nt_decoder_load(decoder, &read, bytes + NT_HEADER_SIZE));
		assert_same_rows(table, rows, nt_decode_rows(decoder), frame.rows);
	}
	nt_decoder_free(decoder);
	nt_encoder_free(encoder);
}

static void a_changed_byte_never_gives_other_rows(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);
	const struct nt_table *table = nt_table(NT_OPERATIONS);
	struct nt_frame frame = { .table = NT_OPERATIONS, .rows = 21 };
	struct nt_encoder *encoder = nt_encoder_new(MAX_ROWS);
	struct nt_decoder *decoder = nt_decoder_new();
	g_autofree char *rows = random_rows(rand, table, frame.rows);
	const uint8_t *bytes = nt_encode(encoder, &frame, rows, table->row_size);
	size_t size = NT_HEADER_SIZE + frame.packed_size, refused = 0;

	for (size_t at = 0; at < size; at++) {
		g_autofree uint8_t *copy = g_memdup2(bytes, size);
		struct nt_frame read;

		copy[at] ^= g_rand_int_range(rand, 1, 256);
		if (nt_frame_unpack(copy, &read) &&
		    nt_decoder_load(decoder, &read, copy + NT_HEADER_SIZE))
			assert_same_rows(table, rows, nt_decode_rows(decoder), frame.rows);
		else
			refused++;
	}
	assert_true(refused > size * 9 / 10);
	nt_decoder_free(decoder);
	nt_encoder_free(encoder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_table_round_trips),
		cmocka_unit_test(a_changed_byte_never_gives_other_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
