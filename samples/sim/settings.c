#include "samples/sim/settings.h"

#include "samples/host/fail.h"
#include "samples/host/numbers.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int choice_read(const char *const *choices, const char *label, const char *text)
{
	char list[256] = "";

	for (int i = 0; choices[i]; i++) {
		size_t used = strlen(list);

		if (!strcmp(text, choices[i]))
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "", choices[i]);
	}
	fail("%s: '%s' is not one of %s", label, text, list);
}

static double real_read(const struct setting *setting, const char *label, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= setting->least && value <= setting->most))
		fail("%s: '%s' is not a number from %g to %g", label, text, setting->least,
		     setting->most);
	return value;
}

static int64_t duration_read(const struct setting *setting, const char *label, const char *text)
{
	int64_t ns = parse_duration(text);

	if (ns < setting->least || ns > setting->most)
		fail("%s: '%s' is not a time, such as 50ms, from %g s to %g s", label, text,
		     setting->least / 1e9, setting->most / 1e9);
	return ns;
}

void setting_read(const struct setting *setting, const char *label, const char *text, void *into)
{
	void *field = (char *)into + setting->offset;

	switch (setting->type) {
	case FLAG:
		*(bool *)field = true;
		break;
	case TEXT:
		*(const char **)field = text;
		break;
	case INTEGER:
		*(int *)field = integer_option(label, text, setting->least, setting->most);
		break;
	case WIDE:
		*(int64_t *)field = integer_option(label, text, setting->least, setting->most);
		break;
	case REAL:
		*(double *)field = real_read(setting, label, text);
		break;
	case DURATION:
		*(int64_t *)field = duration_read(setting, label, text);
		break;
	case CHOICE:
		*(int *)field = choice_read(setting->choices, label, text);
		break;
	}
}
