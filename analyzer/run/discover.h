/* Finds the trace files that a command line names. */
#ifndef ANALYZER_DISCOVER_H
#define ANALYZER_DISCOVER_H

#include "analyzer/error.h"

/* Sorted paths, never none. `named` gets the ones that were given as files. */
GPtrArray *discover_traces(char *const *paths, GHashTable *named, GError **error);

#endif
