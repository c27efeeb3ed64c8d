/* Writes HTML, and plots in SVG. */
#ifndef ANALYZER_PAGE_MARKUP_H
#define ANALYZER_PAGE_MARKUP_H

#include "analyzer/page/grid.h"
#include "analyzer/text/units.h"

#include <stdbool.h>

/* The format is markup. Every argument stays text, in an element or a quoted attribute. */
void html(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Opens a table and writes its headings, as table_new() takes them. */
void html_table(GString *page, const char *name, const char *headings);
void html_table_end(GString *page, unsigned shown, unsigned rows);

/* The first `most` sentences, and how many more there are. */
void html_list(GString *page, const GPtrArray *sentences, unsigned most);

/* "1,234,567" */
struct words text_count(uint64_t count);

/* "rank 8", or "ranks 8-15" */
struct words text_band(const struct bands *bands, unsigned band);

enum { WIDE_PLOT = 800, WIDE_MARGIN = 100, SHADES = 10 };

/* The drawing area has its origin at the top left; the margins lie around it. */
struct plot {
	GString *page;
	double width, height;
	struct period period; /* for plot_x() */
	double top;	      /* for plot_y(): the value there, with 0 at the bottom */
};

void plot_begin(const struct plot *plot, const char *label, double left, double right);
void plot_end(const struct plot *plot);

double plot_x(const struct plot *plot, int64_t ns);
double plot_y(const struct plot *plot, double value);

/* Ticks count from `zero_ns`. */
void plot_time_axis(const struct plot *plot, int64_t zero_ns);

/* Sets plot->top to a round value from `highest` up. `is_time` labels nanoseconds. */
void plot_value_axis(struct plot *plot, double highest, bool is_time);

void plot_rank_axis(const struct plot *plot, const struct bands *bands, bool across);

/* Fills the area with rows of cells. Each holds an index into `classes`; 0 is left blank. */
void plot_cells(const struct plot *plot, const uint8_t *cells, unsigned rows, unsigned columns,
		const char *const *classes, unsigned class_count);

/* From 1 for nothing to SHADES for `most`; 0 for NaN. */
unsigned shade_of(double value, double most);
extern const char *const shade_classes[SHADES + 1];

/* The colours' key, from the palest to the darkest. */
void html_scale(GString *page, const char *palest, const char *darkest);

#endif
