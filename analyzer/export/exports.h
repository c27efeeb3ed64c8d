/* Each writes the selection's first launch. On failure, what was at `path` stays as it was. */
#ifndef ANALYZER_EXPORT_EXPORTS_H
#define ANALYZER_EXPORT_EXPORTS_H

#include "analyzer/cli/selection.h"

bool export_hdf5(Selection *selection, const char *path, GError **error);
bool export_perfetto(Selection *selection, const char *path, GError **error);

/* `path` is a folder, which gets a file for each table. */
bool export_csv(Selection *selection, const char *path, GError **error);

#endif
