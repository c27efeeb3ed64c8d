#include "samples/host/numbers.h"

#include "samples/host/fail.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
