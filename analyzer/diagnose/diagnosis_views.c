#include "analyzer/diagnose/diagnosis_views.h"

#include "analyzer/diagnose/finding_views.h"
#include "analyzer/run/limits.h"
#include "analyzer/stats/stats_views.h"
#include "analyzer/text/json.h"
#include "analyzer/text/table.h"
#include "analyzer/text/units.h"

#include <math.h>
#include <string.h>

enum { MOST_STANDINGS = 12 };

static json_t *standing_json(const struct standing *standing)
{
	json_t *ranks = json_array();

	for (unsigned r = 0; r < standing->ranks->len; r++)
		json_array_append_new(
			ranks, json_integer(((struct rank *)standing->ranks->pdata[r])->number));
	return json_pack("{so sb so so}", "ranks", ranks, "at_fault", standing->at_fault,
			 "last_finished", json_text(standing->last_finished), "waits_in",
			 json_text(standing->waits_in));
}

json_t *diagnosis_json(const Diagnosis *diagnosis)
{
	json_t *standings = json_array();

	for (unsigned i = 0; i < diagnosis->standings->len; i++)
		json_array_append_new(standings, standing_json(diagnosis->standings->pdata[i]));
	return json_pack("{so so so sI so so so}", "launch", json_text(diagnosis->launch->id),
			 "hung_since", json_time(diagnosis->hang_ns), "clock_error_us",
			 json_measured(diagnosis->clock_error_ns / 1000), "steps",
			 (json_int_t)diagnosis->steps->count, "step_time_us",
			 distribution_json(&diagnosis->steps->time), "standings", standings,
			 "notes", json_texts(diagnosis->notes));
}

static void print_standings(GPtrArray *standings, bool all_rows)
{
	g_autoptr(Table) table = table_new("|ranks|last finished|waits in");
	unsigned shown = all_rows ? standings->len : MIN(standings->len, MOST_STANDINGS);

	for (unsigned i = 0; i < shown; i++) {
		const struct standing *standing = standings->pdata[i];
		g_autofree char *who = describe_ranks(standing->ranks);

		table_cell(table, "%s", standing->at_fault ? "*" : "");
		table_cell(table, "%s", strchr(who, ' ') + 1);
		table_cell(table, "%s",
			   standing->last_finished ? standing->last_finished : "nothing");
		table_cell(table, "%s", standing->waits_in ? standing->waits_in : "nothing");
	}
	puts("\nWhere the ranks stood (* at fault)");
	table_print(table);
	if (shown < standings->len)
		printf("  and %u more rows (--all shows all)\n", standings->len - shown);
}

void diagnosis_print(const Diagnosis *diagnosis, bool all_rows)
{
	const struct launch *launch = diagnosis->launch;
	g_autoptr(GString) title = g_string_new(NULL);

	g_string_printf(title, "Launch %s: %u rank%s", launch->id, launch->ranks->len,
			text_plural(launch->ranks->len));
	if (launch->ranks->len && rank_fact(launch->ranks->pdata[0], "host"))
		g_string_append_printf(title, " on %u host%s", launch->hosts,
				       text_plural(launch->hosts));
	if (diagnosis->steps->count)
		g_string_append_printf(title, ", %" G_GUINT64_FORMAT " steps of %s",
				       diagnosis->steps->count,
				       text_duration(diagnosis->steps->time.p50).text);
	if (launch->clocks > 1 && !isnan(diagnosis->clock_error_ns))
		g_string_append_printf(title, ", clocks aligned to within %s",
				       text_duration(diagnosis->clock_error_ns).text);
	text_line("%s", title->str);
	if (!launch->ranks->len)
		puts("Its command left no NCCL trace.");
	else if (!findings_reach(diagnosis->findings, SEVERITY_WARNING))
		puts("No hang, mismatch, straggler or slow link found.");
	for (unsigned f = 0; f < diagnosis->findings->len; f++) {
		putchar('\n');
		finding_print(diagnosis->findings->pdata[f]);
	}
	if (diagnosis->standings->len)
		print_standings(diagnosis->standings, all_rows);
	text_notes(diagnosis->notes);
}
