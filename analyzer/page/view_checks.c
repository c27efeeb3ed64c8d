/* The verdict of a profile. */
#include "analyzer/page/sections.h"

#include <math.h>

enum { MOST_CHECKS = 60 };

static void show_value(GString *page, const char *prefix, double value, const char *unit)
{
	if (isnan(value))
		html(page, "<td class=n>-");
	else
		html(page, value >= 1e4 ? "<td class=n>%s%.0f %s" : "<td class=n>%s%.4g %s", prefix,
		     value, unit ? unit : "");
}

static void show_check(GString *page, const struct check *check)
{
	static const char *const results[] = {
		[CHECK_PASS] = "pass", [CHECK_FAIL] = "FAIL", [CHECK_NOT_MEASURED] = "not measured"
	};
	static const char *const signs[] = {
		[EXACTLY] = "", [AT_LEAST] = "≥ ", [AT_MOST] = "≤ ", [ABOVE] = "> "
	};

	html(page, "<tr class='%s'><td>%s<td>%s", check_passed(check) ? "" : "bad",
	     results[check->status], check->name);
	if (check->scope)
		html(page, " (%s)", check->scope);
	if (check->detail && !check_passed(check))
		html(page, "<br><span class=note>%s</span>", check->detail);
	if (check->source && !check_passed(check))
		html(page, "<br><span class=note>Source: %s</span>", check->source);
	show_value(page, "", check->actual, check->unit);
	show_value(page, signs[check->comparison], check->expected, check->unit);
}

void show_checks(GString *page, const Postmortem *postmortem, const char *launch)
{
	static const enum check_status order[] = { CHECK_FAIL, CHECK_NOT_MEASURED, CHECK_PASS };
	const GArray *checks = postmortem->checks->checks;
	unsigned count = 0;

	for (size_t s = 0; s < G_N_ELEMENTS(order); s++) {
		for (unsigned i = 0; i < checks->len; i++) {
			const struct check *check = &g_array_index(checks, struct check, i);

			if (check->status != order[s] || g_strcmp0(check->launch, launch) != 0)
				continue;
			if (!count)
				html_table(page, "checks",
					   launch ? "Profile|Check|>Measured|>Expected"
						  : "Profile|Check of the whole "
						    "run|>Measured|>Expected");
			if (count++ < MOST_CHECKS)
				show_check(page, check);
		}
	}
	if (count)
		html_table_end(page, MOST_CHECKS, count);
}
