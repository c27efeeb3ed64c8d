/* GPU and node telemetry, and what was wrong with the machines. */
#include "analyzer/page/sections.h"

#include <math.h>

enum { WIDTH = 260, HEIGHT = 100, MOST_ROWS = 16 };

static void append_point(const struct plot *plot, unsigned column, double value)
{
	g_string_append_printf(plot->page, "%.1f,%.1f ", (column + 0.5) * WIDTH / TREND_COLUMNS,
			       plot_y(plot, value));
}

static void show_range(const struct plot *plot, const struct trend_values *values)
{
	html(plot->page, "<polygon class=range points='");
	for (unsigned c = 0; c < TREND_COLUMNS; c++)
		if (values[c].count)
			append_point(plot, c, values[c].max);
	for (unsigned c = TREND_COLUMNS; c--;)
		if (values[c].count)
			append_point(plot, c, values[c].min);
	html(plot->page, "'/>");
}

static void show_mean(const struct plot *plot, const struct trend_values *values, const char *class)
{
	unsigned points = 0;

	html(plot->page, "<polyline points='");
	for (unsigned c = 0; c < TREND_COLUMNS; c++) {
		if (values[c].count) {
			append_point(plot, c, values[c].sum / values[c].count);
			points++;
		}
	}
	html(plot->page, "' class='%s%s'/>", class, points == 1 ? " dotted" : "");
}

static void show_trends(GString *page, const struct chapter *chapter)
{
	const struct trends *trends = chapter->trends;

	html(page, "<div class='panels telemetry'>");
	for (const struct trend *trend = trends->all; trend < trends->all + trends->count;
	     trend++) {
		struct plot plot = { page, WIDTH, HEIGHT, trends->period };

		html(page, "<figure><figcaption><b>%s</b></figcaption>", trend->title);
		plot_begin_values(&plot, trend->title, 40, 26, trend->max, false);
		plot_time_axis(&plot, chapter->period.start_ns);
		show_range(&plot, trend->all);
		show_mean(&plot, trend->all, "line");
		show_mean(&plot, trend->suspect, "line suspect");
		plot_end(&plot);
		html(page, "</figure>");
	}
	html(page, "</div><p class=note>The line is the mean, and the band runs from the least to "
		   "the greatest.");
	if (chapter->worst && chapter->worst->host)
		html(page, " Red is the GPU or host in the worst finding, on %s.",
		     chapter->worst->host);
	html(page, "</p>");
}

static void add_gpu_troubles(GPtrArray *troubles, const struct gpu_summary *gpu)
{
	g_autofree char *reasons = throttle_reasons_text(gpu->throttle_reasons & THROTTLE_FAULTS);

	if (gpu->lost_ns)
		g_ptr_array_add(troubles, g_strdup_printf("%s on %s was lost at %s.", gpu->uuid,
							  gpu->host, text_time(gpu->lost_ns).text));
	if (gpu->ecc_uncorrected > 0)
		g_ptr_array_add(troubles,
				g_strdup_printf("%s on %s had uncorrected ECC errors: %.0f.",
						gpu->uuid, gpu->host, gpu->ecc_uncorrected));
	if (gpu->throttled_share > 0)
		g_ptr_array_add(
			troubles,
			g_strdup_printf("%s on %s was throttled for %.3g%% of the time: %s.",
					gpu->uuid, gpu->host, 100 * gpu->throttled_share, reasons));
}

static void add_host_troubles(GPtrArray *troubles, const struct machine *machine)
{
	for (unsigned c = 0; c < machine->checks->len; c++) {
		const struct host_check *check = machine->checks->pdata[c];

		if (check->status == HOST_FAIL)
			g_ptr_array_add(troubles,
					g_strdup_printf("%s failed the check %s: %s", machine->host,
							check->name, check->summary));
	}
}

void show_telemetry(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	const Report *report = chapter->report;
	g_autoptr(GPtrArray) troubles = g_ptr_array_new_with_free_func(g_free);

	if (chapter->trends->count)
		show_trends(page, chapter);
	else
		html(page,
		     "<p class=none>There are no samples. <code>ncclana record</code> takes them, "
		     "and <code>ncclana import ldms</code> adds a site's own.</p>");
	for (unsigned g = 0; g < report->gpus->len; g++)
		add_gpu_troubles(troubles, report->gpus->pdata[g]);
	for (unsigned m = 0; m < report->machines->len; m++)
		add_host_troubles(troubles, report->machines->pdata[m]);
	html_list(page, troubles, MOST_ROWS);
}
