#include "recorder/values.h"

#include "recorder/launcher.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *suffix;
	double factor;
};

static const struct unit size_units[] = {
	{ "", 1 },	   { "B", 1 },	      { "K", 0x1p10 },	 { "KB", 0x1p10 },
	{ "KiB", 0x1p10 }, { "M", 0x1p20 },   { "MB", 0x1p20 },	 { "MiB", 0x1p20 },
	{ "G", 0x1p30 },   { "GB", 0x1p30 },  { "GiB", 0x1p30 }, { "T", 0x1p40 },
	{ "TB", 0x1p40 },  { "TiB", 0x1p40 }, { NULL },
};
static const struct unit time_units[] = { { "", 1e9 },	 { "s", 1e9 },	  { "ms", 1e6 },
					  { "m", 60e9 }, { "h", 3600e9 }, { NULL } };

const struct quantity max_size_variable = { "NCCL_REC_MAX_SIZE", "a size from 32K up", size_units,
					    32 << 10, INT64_C(2) << 30 };
const struct quantity flush_variable = { "NCCL_REC_FLUSH", "a time from 1ms up", time_units,
					 1000000, 1000000000 };

const char *bare_setting(const char *name, char value[LONGEST_VALUE])
{
	static const char wrapping[] = " \t\r\n\"'";
	const char *text = setting(name);
	size_t length;

	if (!text)
		return NULL;
	text += strspn(text, wrapping);
	for (length = strlen(text); length && strchr(wrapping, text[length - 1]);)
		length--;
	snprintf(value, LONGEST_VALUE, "%.*s", length < LONGEST_VALUE ? (int)length : LONGEST_VALUE,
		 text);
	return length ? value : NULL;
}

/* Not strtod(), which follows the job's locale. Negative if it is no number. */
static double parse_quantity(const char *text, const struct unit *units)
{
	double value = 0, place = 1;
	bool fraction = false, digits = false;

	for (; (*text >= '0' && *text <= '9') || (*text == '.' && !fraction); text++) {
		if (*text == '.')
			fraction = true;
		else if (fraction)
			value += (*text - '0') * (place /= 10);
		else
			value = value * 10 + (*text - '0');
		digits |= *text != '.';
	}
	for (text += *text == ' '; digits && units->suffix; units++)
		if (strcasecmp(text, units->suffix) == 0)
			return value * units->factor;
	return -1;
}

int64_t quantity_read(const struct quantity *variable)
{
	char buffer[LONGEST_VALUE];

	if (!bare_setting(variable->name, buffer))
		return variable->fallback;

	double value = parse_quantity(buffer, variable->units);

	return value >= variable->smallest && value < 0x1p60 ? (int64_t)value : -1;
}
