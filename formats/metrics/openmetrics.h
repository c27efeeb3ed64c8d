/* OpenMetrics text with time stamps, as `promtool tsdb create-blocks-from openmetrics` reads it. */
#ifndef METRICS_OPENMETRICS_H
#define METRICS_OPENMETRICS_H

#include "formats/metrics/series.h"

#include <glib.h>

#define OPENMETRICS_END "# EOF\n"

/* Appends a line for each sample. The format has no stale markers, so those are left out. */
void openmetrics_append(GString *text, const struct metric_series *series);

/* Appends name="value". PromQL reads the same escapes. */
void openmetrics_append_label(GString *text, const struct metric_label *label);

#endif
