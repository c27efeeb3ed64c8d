/* Which files an importer's operands stand for. */
#ifndef ANALYZER_IMPORT_SOURCES_H
#define ANALYZER_IMPORT_SOURCES_H

#include "analyzer/error.h"

/* The sources that are files, and the files below the others whose names `wanted` accepts. */
GPtrArray *sources_files(char *const *sources, bool (*wanted)(const char *name), const char *what,
			 GError **error);

#endif
