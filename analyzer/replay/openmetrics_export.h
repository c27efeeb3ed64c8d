/* The series that `replay` would send, as a file for `promtool tsdb create-blocks-from`. */
#ifndef ANALYZER_REPLAY_OPENMETRICS_EXPORT_H
#define ANALYZER_REPLAY_OPENMETRICS_EXPORT_H

#include "analyzer/cli/selection.h"

/* Writes the selected launches. On failure, what was at `path` stays as it was. */
bool export_openmetrics(Selection *selection, const char *path, GError **error);

#endif
