/* Draws plots in SVG. */
#ifndef ANALYZER_PAGE_PLOT_H
#define ANALYZER_PAGE_PLOT_H

#include "analyzer/page/markup.h"

#include <stdbool.h>

enum { WIDE_PLOT = 800, WIDE_MARGIN = 100, SHADES = 10 };

/* The drawing area has its origin at the top left; the margins lie around it. */
struct plot {
	GString *page;
	double width, height;
	struct period period; /* for plot_x() */
	double top;	      /* for plot_y(): the value there, with 0 at the bottom */
};

void plot_begin(const struct plot *plot, const char *label, double left, double right);
/* Likewise, with an axis of values, for whose labels it widens the left margin. Sets plot->top to a
 * round value from `highest` up. `is_time` labels nanoseconds. */
void plot_begin_values(struct plot *plot, const char *label, double left, double right,
		       double highest, bool is_time);
void plot_end(const struct plot *plot);

double plot_x(const struct plot *plot, int64_t ns);
double plot_y(const struct plot *plot, double value);

/* Ticks count from `zero_ns`. */
void plot_time_axis(const struct plot *plot, int64_t zero_ns);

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
