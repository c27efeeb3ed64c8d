/* The postmortem as one HTML page, which needs no script and loads nothing. */
#ifndef ANALYZER_PAGE_H
#define ANALYZER_PAGE_H

#include "analyzer/cli/selection.h"

/* Covers the selected launches. `profile` is a file, a profile's name, or NULL. On failure, what
 * was at `path` stays as it was. */
bool page_write(Selection *selection, const char *path, const char *profile, GError **error);

#endif
