#include "analyzer/page/plot.h"

#include <math.h>

enum { TOP_MARGIN = 18, BOTTOM_MARGIN = 24, TICK_SPACE = 75, RANK_TICKS = 8 };
enum { LABEL_GAP = 6, CHARACTER_WIDTH = 8 };

const char *const shade_classes[SHADES + 1] = { NULL, "s1", "s2", "s3", "s4", "s5",
						"s6", "s7", "s8", "s9", "s10" };

void plot_begin(const struct plot *plot, const char *label, double left, double right)
{
	html(plot->page,
	     "<svg role=img aria-label='%s' viewBox='%.0f %d %.0f %.0f'>"
	     "<rect class=area width='%.1f' height='%.1f'/>",
	     label, -left, -TOP_MARGIN, left + plot->width + right,
	     TOP_MARGIN + plot->height + BOTTOM_MARGIN, plot->width, plot->height);
}

void plot_end(const struct plot *plot)
{
	g_string_append(plot->page, "</svg>\n");
}

double plot_x(const struct plot *plot, int64_t ns)
{
	return plot->width * period_place(&plot->period, ns) / plot->period.columns;
}

double plot_y(const struct plot *plot, double value)
{
	return plot->height * (1 - MIN(value / plot->top, 1));
}

/* The least of 1, 2 and 5 times a power of ten that is at least `value`. */
static double round_up(double value)
{
	double power = pow(10, floor(log10(value)));

	return power * (value <= power ? 1 : value <= 2 * power ? 2 : value <= 5 * power ? 5 : 10);
}

struct time_unit {
	double ns, from_ns;
	const char *name;
};

static const struct time_unit *unit_for(double ns)
{
	static const struct time_unit units[] = { { 3600e9, 3600e9, "h" },
						  { 60e9, 100e9, "min" },
						  { 1e9, 0.5e9, "s" },
						  { 1e6, 0.5e6, "ms" },
						  { 1e3, 0, "us" } };
	const struct time_unit *unit = units;

	while (ns < unit->from_ns)
		unit++;
	return unit;
}

void plot_time_axis(const struct plot *plot, int64_t zero_ns)
{
	double from = plot->period.start_ns - zero_ns, to = plot->period.end_ns - zero_ns;
	double least = (to - from) * TICK_SPACE / MAX(plot->width, 5 * TICK_SPACE);
	const struct time_unit *unit = unit_for((to - from) / 3);
	double step = round_up(least / unit->ns), first = ceil(from / unit->ns / step);

	for (int i = 0; i <= WIDE_PLOT / TICK_SPACE && (first + i) * step * unit->ns <= to; i++) {
		double tick = (first + i) * step;
		double x = plot->width * (tick * unit->ns - from) / (to - from);

		html(plot->page,
		     "<path class=tick d='M%.1f %.0fv4'/><text class=mid x=%.1f y=%.0f>%.10g "
		     "%s</text>",
		     x, plot->height, x, plot->height + 17, tick, unit->name);
	}
}

struct value_axis {
	const struct time_unit *unit;
	double step; /* in that unit */
	int ticks;
};

static struct value_axis value_axis(double highest, bool is_time)
{
	static const struct time_unit plain = { 1, 0, "" };

	highest = highest > 0 && isfinite(highest) ? highest * 1.04 : 1;

	const struct time_unit *unit = is_time ? unit_for(highest / 4) : &plain;
	double step = round_up(highest / unit->ns / 5);

	return (struct value_axis){ unit, step, ceil(highest / unit->ns / step) };
}

static char *value_label(const struct value_axis *axis, int tick)
{
	return g_strchomp(g_strdup_printf("%g %s", tick * axis->step, axis->unit->name));
}

void plot_begin_values(struct plot *plot, const char *label, double left, double right,
		       double highest, bool is_time)
{
	struct value_axis axis = value_axis(highest, is_time);

	for (int i = 0; i <= axis.ticks; i++) {
		g_autofree char *text = value_label(&axis, i);

		left = fmax(left, LABEL_GAP + CHARACTER_WIDTH * (double)strlen(text));
	}
	plot_begin(plot, label, left, right);
	plot->top = axis.ticks * axis.step * axis.unit->ns;
	for (int i = 0; i <= axis.ticks; i++) {
		g_autofree char *text = value_label(&axis, i);
		double y = plot_y(plot, i * axis.step * axis.unit->ns);

		html(plot->page,
		     "<path class=rule d='M0 %.1fh%.0f'/><text class=end x=%d y=%.1f>%s</text>", y,
		     plot->width, -LABEL_GAP, y + 4, text);
	}
}

void plot_rank_axis(const struct plot *plot, const struct bands *bands, bool across)
{
	unsigned every = bands_of(bands->count, RANK_TICKS).each;

	for (unsigned band = 0; band < bands->count; band += every) {
		double place = (band + 0.5) / bands->count;

		if (across)
			html(plot->page, "<text class=mid x=%.1f y=%.0f>%u</text>",
			     place * plot->width, plot->height + 15, band * bands->each);
		else
			html(plot->page, "<text class=end x=%d y=%.1f>rank %u</text>", -LABEL_GAP,
			     place * plot->height + 4, band * bands->each);
	}
}

void plot_cells(const struct plot *plot, const uint8_t *cells, unsigned rows, unsigned columns,
		const char *const *classes, unsigned class_count)
{
	html(plot->page, "<g class=cells transform='scale(%f %f)'>", plot->width / columns,
	     plot->height / rows);
	for (unsigned kind = 1; kind < class_count; kind++) {
		if (!memchr(cells, kind, (size_t)rows * columns))
			continue;
		html(plot->page, "<path class=%s d='", classes[kind]);
		for (unsigned row = 0; row < rows; row++) {
			const uint8_t *line = cells + (size_t)row * columns;

			for (unsigned start = 0, end; start < columns; start = end) {
				for (end = start + 1; end < columns && line[end] == line[start];)
					end++;
				if (line[start] == kind)
					g_string_append_printf(plot->page, "M%u %uv1H%uv-1z", start,
							       row, end);
			}
		}
		html(plot->page, "'/>");
	}
	html(plot->page, "</g>");
}

unsigned shade_of(double value, double most)
{
	if (isnan(value))
		return 0;
	return value > 0 && most > 0 ? 1 + lround(MIN(value / most, 1) * (SHADES - 1)) : 1;
}

void html_scale(GString *page, const char *palest, const char *darkest)
{
	html(page, "<span class=scale>%s <svg viewBox='0 0 %d 1' aria-hidden=true>", palest,
	     SHADES);
	for (int shade = 1; shade <= SHADES; shade++)
		html(page, "<rect class=%s x=%d width=1 height='1'/>", shade_classes[shade],
		     shade - 1);
	html(page, "</svg> %s</span>", darkest);
}
