/* Changes that leave a trace readable and make it absurd: an extreme number in a column or a
 * header, and a frame repeated, dropped or given to another table. */
#include "formats/trace/frame.h"
#include "formats/trace/schema.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { TABLE_AT = 13, ROWS_AT = 14, FLOOR_AT = 28 };

struct walk {
	const uint8_t *bytes;
	size_t at, end;
};

static uint64_t varint(struct walk *walk)
{
	uint64_t value = 0;

	for (int shift = 0; walk->at < walk->end && shift < 64; shift += 7) {
		value |= (uint64_t)(walk->bytes[walk->at] & 0x7f) << shift;
		if (walk->bytes[walk->at++] < 0x80)
			break;
	}
	return value;
}

static uint64_t odd_number(GRand *random, uint64_t old)
{
	uint64_t power = UINT64_C(1) << g_rand_int(random) % 64;
	const uint64_t choices[] = { 0,		  -1,	       INT64_MAX, INT64_MIN,
				     old + 1,	  old - 1,     power,	  power - 1,
				     old + power, old - power, -power,	  g_rand_int(random) % 16 };

	return choices[g_rand_int(random) % G_N_ELEMENTS(choices)];
}

/* Where the block's origins and bases begin. */
static GArray *find_numbers(struct walk walk, size_t rows)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(size_t));
	uint64_t shapes = varint(&walk);

	for (walk.at += rows * ((shapes > 1) + (shapes > 256)); walk.at + 4 < walk.end;) {
		size_t width = walk.bytes[walk.at + 3];

		if (walk.bytes[walk.at + 1] == NT_TEXT) {
			walk.at += 2;
			for (size_t row = 0; row < rows && walk.at < walk.end; row++)
				walk.at +=
					strnlen((char *)walk.bytes + walk.at, walk.end - walk.at) +
					1;
			continue;
		}
		walk.at += 4;
		for (uint64_t n = 0; n <= shapes && walk.at < walk.end; n++, varint(&walk))
			g_array_append_val(places, walk.at);
		walk.at += width * rows;
	}
	return places;
}

static void change_number(GRand *random, GString *input, size_t start, size_t end)
{
	struct walk walk = { (uint8_t *)input->str, start + NT_HEADER_SIZE, end };
	g_autoptr(GArray) places = find_numbers(walk, walk.bytes[start + ROWS_AT] |
							      walk.bytes[start + ROWS_AT + 1] << 8);

	if (!places->len)
		return;

	size_t place = walk.at = g_array_index(places, size_t, g_rand_int(random) % places->len);
	uint64_t stored = varint(&walk), value = odd_number(random, stored >> 1 ^ -(stored & 1));

	g_string_erase(input, (gssize)place, (gssize)(walk.at - place));
	for (stored = value << 1 ^ -(value >> 63); stored >= 0x80; stored >>= 7)
		g_string_insert_c(input, (gssize)place++, (char)(stored | 0x80));
	g_string_insert_c(input, (gssize)place, (char)stored);
}

static void change_time(GRand *random, char *field)
{
	uint64_t ns;

	memcpy(&ns, field, sizeof(ns));
	ns = odd_number(random, ns);
	memcpy(field, &ns, sizeof(ns));
}

static size_t next_frame(const GString *input, size_t from)
{
	const char *found =
		memmem(input->str + from, input->len - from, nt_signature, NT_SIGNATURE_SIZE);

	return found ? (size_t)(found - input->str) : input->len;
}

void fuzz_change(GRand *random, GString *input)
{
	size_t start = next_frame(input, g_rand_int(random) % input->len);

	if (start + NT_HEADER_SIZE > input->len)
		return;

	size_t end = next_frame(input, start + NT_HEADER_SIZE);

	switch (g_rand_int(random) % 16) {
	case 0:
		input->str[0] = (char)g_rand_int(random);
		break;
	case 1:
		g_string_erase(input, (gssize)start, (gssize)(end - start));
		break;
	case 2:
		g_string_insert_len(input, (gssize)end, input->str + start, (gssize)(end - start));
		break;
	case 3:
		input->str[start + TABLE_AT] = (char)(g_rand_int(random) % NT_TABLE_END);
		break;
	case 4:
		change_time(random, input->str + start + FLOOR_AT + 8 * g_rand_boolean(random));
		break;
	default:
		change_number(random, input, start, end);
	}
}
