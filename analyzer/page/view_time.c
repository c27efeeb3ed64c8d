/* The charts that run along the launch's time. */
#include "analyzer/page/sections.h"

#include <math.h>

enum { STEP_HEIGHT = 130, HEAT_HEIGHT = 256, TALLEST_BAND = 16 };
enum { MOST_LABELS = 8, MOST_DOTS = 200, LINE_HEIGHT = 11, LABEL_WIDTH = 90 };

/* The colours reach at least this far, so that a healthy run's noise stays pale. */
#define LEAST_SHARE 0.1

/* Places along an axis at which labels do not run into each other. */
struct labels {
	double apart, taken[MOST_LABELS];
	unsigned count;
};

static bool take_place(struct labels *labels, double place)
{
	for (unsigned i = 0; i < labels->count; i++)
		if (fabs(labels->taken[i] - place) < labels->apart)
			return false;
	if (labels->count == MOST_LABELS)
		return false;
	labels->taken[labels->count++] = place;
	return true;
}

static void show_onset(const struct plot *plot, struct labels *labels, int64_t ns,
		       const char *label)
{
	double x = plot_x(plot, ns);

	if (ns >= plot->period.start_ns && ns <= plot->period.end_ns && take_place(labels, x))
		html(plot->page,
		     "<path class=onset d='M%.1f -3V%.0f'/><text class='mid alarm' x=%.1f "
		     "y=-6>%s</text>",
		     x, plot->height, x, label);
}

void show_trouble(const struct plot *plot, const struct chapter *chapter)
{
	const GPtrArray *findings = chapter->diagnosis->findings;
	struct labels labels = { LABEL_WIDTH };

	show_onset(plot, &labels, chapter->diagnosis->hang_ns, "progress stops");
	for (unsigned i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		g_autofree char *kind = g_strdelimit(g_strdup(finding->kind), "_", ' ');

		if (finding->severity > SEVERITY_INFO)
			show_onset(plot, &labels, finding->since_ns, kind);
	}
}

static double step_ns(const struct step_stretch *stretch)
{
	return (double)stretch->total_ns / stretch->steps;
}

void show_steps(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	const Steps *steps = chapter->stats->steps;
	const struct step_stretch *all = (struct step_stretch *)steps->stretches->data;
	unsigned count = steps->stretches->len, cut = 0;
	struct plot plot = { page, WIDE_PLOT, STEP_HEIGHT, chapter->period };
	double highest = 0;

	if (!steps->count) {
		html(page, "<p class=none>The operations do not repeat, so there is no step to "
			   "time.</p>");
		return;
	}
	for (unsigned i = 0; i < count; i++)
		highest = MAX(highest, step_ns(&all[i]));
	/* One checkpoint must not flatten the rest. */
	plot_begin_values(&plot, "Step time over the run", WIDE_MARGIN, WIDE_MARGIN,
			  MIN(highest, 4 * steps->time.p50), true);
	plot_time_axis(&plot, chapter->period.start_ns);
	html(page, "<polyline class='line%s' points='", count <= MOST_DOTS ? " dotted" : "");
	for (unsigned i = 0; i < count; i++) {
		g_string_append_printf(page, "%.1f,%.1f ", plot_x(&plot, all[i].end_ns),
				       plot_y(&plot, step_ns(&all[i])));
		cut += step_ns(&all[i]) > plot.top;
	}
	html(page, "'/>");
	show_trouble(&plot, chapter);
	plot_end(&plot);
	html(page, "<p class=note>%s steps: median %s, 99th percentile %s, longest %s.%s%s</p>",
	     text_count(steps->count).text, text_duration(steps->time.p50).text,
	     text_duration(steps->time.p99).text, text_duration(steps->time.max).text,
	     all->steps > 1 ? " A point is the mean of several steps." : "",
	     cut ? " Points above the chart are drawn at its top." : "");
}

/* Names the findings' ranks in the right margin, where there is room. A link's sender is not at
 * fault for anything that these maps show. */
static void show_pointers(const struct plot *plot, const struct chapter *chapter)
{
	const GPtrArray *findings = chapter->diagnosis->findings;
	const struct bands *bands = &chapter->heat->bands;
	struct labels labels = { LINE_HEIGHT };

	for (unsigned i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		unsigned band = finding->rank / bands->each;
		double y = (band + 0.5) * plot->height / bands->count;

		if (finding->rank >= 0 && finding->peer < 0 && finding->severity > SEVERITY_INFO &&
		    take_place(&labels, y))
			html(plot->page, "<text class=alarm x=%.0f y=%.1f>◂ rank %d</text>",
			     plot->width + 4, y + 4, finding->rank);
	}
}

static void show_layer(GString *page, const struct chapter *chapter, enum heat_layer layer,
		       const char *title, const char *meaning)
{
	const struct heat *heat = chapter->heat;
	size_t count = (size_t)heat->bands.count * heat->period.columns;
	struct plot plot = { page, WIDE_PLOT, MIN(heat->bands.count * TALLEST_BAND, HEAT_HEIGHT),
			     heat->period };
	g_autofree uint8_t *shades = g_malloc(count);
	double most = layer == HEAT_RATE ? 0 : LEAST_SHARE;

	for (size_t i = 0; i < count; i++)
		most = fmax(most, heat->cells[layer][i]);
	for (size_t i = 0; i < count; i++)
		shades[i] = shade_of(heat->cells[layer][i], most);

	g_autofree char *darkest = layer == HEAT_RATE ? g_strdup_printf("%.0f a second", most)
						      : g_strdup_printf("%.0f%%", 100 * most);

	html(page, "<figure class='heat %s'><figcaption><b>%s</b> %s ",
	     layer == HEAT_LATE ? "hot" : "cool", title, meaning);
	html_scale(page, "0", darkest);
	html(page, "</figcaption>");
	plot_begin(&plot, title, WIDE_MARGIN, WIDE_MARGIN);
	plot_cells(&plot, shades, heat->bands.count, heat->period.columns, shade_classes,
		   SHADES + 1);
	plot_rank_axis(&plot, &heat->bands, false);
	plot_time_axis(&plot, heat->period.start_ns);
	show_pointers(&plot, chapter);
	show_trouble(&plot, chapter);
	plot_end(&plot);
	html(page, "</figure>");
}

static bool has_waits(const struct heat *heat)
{
	for (size_t i = 0; i < (size_t)heat->bands.count * heat->period.columns; i++)
		if (!isnan(heat->cells[HEAT_WAITING][i]))
			return true;
	return false;
}

void show_heat(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	unsigned each = chapter->heat->bands.each;
	bool timed = has_waits(chapter->heat);

	if (timed) {
		show_layer(page, chapter, HEAT_LATE, "Holding others up",
			   "Share of the time in which a collective lacked only this rank.");
		show_layer(page, chapter, HEAT_WAITING, "Waiting",
			   "Share of the time spent waiting for other ranks to arrive.");
	} else {
		show_layer(page, chapter, HEAT_RATE, "Operations",
			   "No waits were measured, so this shows the ranks' pace.");
	}
	html(page, "<p class=note>Grey: nothing %sfinished there, or there is no trace.",
	     timed ? "with a known wait " : "");
	if (each > 1)
		html(page, " A row is %u ranks, and shows %s.", each,
		     timed ? "the one that held others up most, and their mean wait"
			   : "the slowest");
	html(page, "</p>");
}
