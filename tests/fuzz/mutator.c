/* Changing bytes mostly breaks a text's syntax, and so never gets past the parser. Many of the
 * changes therefore keep it: they replace a number or a word, or repeat or drop a line. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

/* clang-format off */
static const char *const numbers[] = {
	"0", "1", "2", "3", "-1", "0.5", "255", "65535", "65536", "100000", "1048576", "2147483647",
	"2147483648", "4294967296", "9007199254740992", "4102444800000000000", "1e308", "1e-320",
	"9223372036854775807", "-9223372036854775808", "18446744073709551615", "null", "nan", "",
};
/* clang-format on */

struct span {
	size_t start, size;
};

static bool in_number(char c)
{
	return g_ascii_isdigit(c);
}

static bool in_word(char c)
{
	return g_ascii_isalnum(c) || c == '_';
}

static bool in_line(char c)
{
	return c != '\n';
}

static struct span any_span(GRand *random, const GString *text, bool (*inside)(char))
{
	size_t start = g_rand_int(random) % text->len, end;

	while (start < text->len && !inside(text->str[start]))
		start++;
	for (end = start; end < text->len && inside(text->str[end]);)
		end++;
	while (start && inside(text->str[start - 1]))
		start--;
	return (struct span){ start, end - start };
}

static void change(GRand *random, GString *text)
{
	static bool (*const kinds[])(char) = { in_number, in_number, in_word, in_line };
	bool (*kind)(char) = kinds[g_rand_int(random) % G_N_ELEMENTS(kinds)];
	struct span old = any_span(random, text, kind), other = any_span(random, text, kind);
	g_autoptr(GString) new = g_string_new_len(text->str + other.start, (gssize)other.size);

	if (kind == in_number && g_rand_int(random) % 4) {
		g_string_assign(new, numbers[g_rand_int(random) % G_N_ELEMENTS(numbers)]);
	} else if (kind == in_line && g_rand_boolean(random)) {
		g_string_append_c(new, '\n');
		old.size = 0;
	} else if (kind == in_line) {
		g_string_truncate(new, 0);
	}
	g_string_erase(text, (gssize)old.start, (gssize)old.size);
	g_string_insert_len(text, (gssize)old.start, new->str, (gssize) new->len);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
	if (!size || seed % (fuzz_change ? 6 : 2) == 0)
		return LLVMFuzzerMutate(bytes, size, room);

	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GString) text = g_string_new_len((const char *)bytes, (gssize)size);

	if (!fuzz_change || seed % 6 == 1)
		change(random, text);
	else
		for (int i = 0; i < 4; i++)
			fuzz_change(random, text);
	memcpy(bytes, text->str, MIN(text->len, room));
	return MIN(text->len, room);
}
