#include "recorder/plugin/settings.h"

#include "recorder/launcher.h"
#include "recorder/plugin/shared.h"
#include "recorder/plugin/warning.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

const char *const level_names[] = { "calls", "net", "timed", "full", "auto", NULL };

enum { LONGEST_VALUE = 64 };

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

static void ignore(struct settings *settings, const char *name, const char *wanted)
{
	size_t used = strlen(settings->ignored);

	snprintf(settings->ignored + used, sizeof(settings->ignored) - used,
		 "%s%s=%.40s (expected %s)", used ? "; " : "", name, setting(name), wanted);
}

/* Without the quotes and line ends that an environment file leaves around a value. */
static const char *bare_setting(const char *name, char value[LONGEST_VALUE])
{
	static const char wrapping[] = " \t\r\n\"'";
	const char *text = setting(name);
	size_t length;

	if (!text)
		return NULL;
	text += strspn(text, wrapping);
	for (length = strlen(text); length && strchr(wrapping, text[length - 1]);)
		length--;
	snprintf(value, LONGEST_VALUE, "%.*s", (int)least(length, LONGEST_VALUE), text);
	return length ? value : NULL;
}

static int choice(struct settings *settings, const char *name, const char *const *choices,
		  int fallback, const char *wanted)
{
	char buffer[LONGEST_VALUE];
	const char *value = bare_setting(name, buffer);

	for (int i = 0; value && choices[i]; i++)
		if (strcasecmp(value, choices[i]) == 0)
			return i;
	if (value)
		ignore(settings, name, wanted);
	return fallback;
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

static int64_t quantity(struct settings *settings, const char *name, const struct unit *units,
			int64_t smallest, int64_t fallback, const char *wanted)
{
	char buffer[LONGEST_VALUE];
	double value = bare_setting(name, buffer) ? parse_quantity(buffer, units) : fallback;

	if (value >= smallest && value < 0x1p60)
		return value;
	ignore(settings, name, wanted);
	return fallback;
}

static void find_folder(char *folder, size_t size)
{
	const char *given = setting("NCCL_REC_DIR");
	struct launcher launcher;
	size_t used = 0;

	if ((!given || *given != '/') && getcwd(folder, size / 2)) {
		used = strlen(folder);
		folder[used++] = '/';
	}
	launcher_read(&launcher);
	launcher_folder(&launcher, given, folder + used, size - used);
}

void settings_read(struct settings *settings)
{
	static const char *const overflows[] = { "drop", "block", NULL };
	static const char *const clocks[] = { "auto", "system", NULL };

	settings->ignored[0] = '\0';
	settings->level = choice(settings, "NCCL_REC_LEVEL", level_names, LEVEL_AUTO,
				 "calls, net, timed, full or auto");
	settings->block = choice(settings, "NCCL_REC_OVERFLOW", overflows, 0, "drop or block");
	settings->system_clock = choice(settings, "NCCL_REC_CLOCK", clocks, 0, "auto or system");
	settings->max_size = quantity(settings, "NCCL_REC_MAX_SIZE", size_units, 32 << 10,
				      INT64_C(2) << 30, "a size from 32K up");
	settings->flush_ns = quantity(settings, "NCCL_REC_FLUSH", time_units, MILLISECOND, SECOND,
				      "a time from 1ms up");
	launcher_host(settings->host, sizeof(settings->host));
	find_folder(settings->folder, sizeof(settings->folder));
	if (settings->ignored[0])
		warn_once("using the default instead of %s", settings->ignored);
}
