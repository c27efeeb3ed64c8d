#include "samples/host/fail.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	/* It quotes the input, and goes to a terminal. */
	for (char *at = message; *at; at++)
		if (iscntrl((unsigned char)*at))
			*at = '?';
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
	exit(2);
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		fail("out of memory");
	return memory;
}

void *make_room(void *array, size_t *capacity, size_t index, size_t size)
{
	if (index < *capacity)
		return array;

	size_t wanted = 2 * index + 2;
	char *grown = reallocarray(array, wanted, size);

	if (!grown)
		fail("out of memory");
	memset(grown + *capacity * size, 0, (wanted - *capacity) * size);
	*capacity = wanted;
	return grown;
}

int64_t integer_option(const char *name, const char *text, int64_t least, int64_t most)
{
	char *end;

	errno = 0;
	int64_t value = strtoll(text, &end, 10);

	if (errno || end == text || *end || value < least || value > most)
		fail("%s: '%s' is not a whole number from %" PRId64 " to %" PRId64, name, text,
		     least, most);
	return value;
}

int64_t parse_duration(const char *text)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 }, { "us", 1e3 }, { "ms", 1e6 },  { "s", 1e9 },
		      { "", 1e9 }, { "m", 60e9 }, { "h", 3600e9 } };
	char *unit;
	double value = strtod(text, &unit);

	for (size_t i = 0; unit != text && i < sizeof(units) / sizeof(*units); i++)
		if (!strcmp(unit, units[i].name) && value >= 0 && value * units[i].ns < 1e18)
			return value * units[i].ns;
	return -1;
}
