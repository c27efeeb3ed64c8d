/* What the readers of other tools' files share. */
#ifndef FORMATS_IMPORTS_SOURCE_H
#define FORMATS_IMPORTS_SOURCE_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The year 2100; a later time is a mistake. */
#define SOURCE_LATEST_NS INT64_C(4102444800000000000)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Sets the error and returns false. */
bool source_refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A regular file's bytes, without a byte-order mark. */
GBytes *source_open(const char *path, uint64_t most_mib, GError **error);

/* A member that is a whole number from `least` to `most`, quoted or not. */
bool source_number(const json_t *object, const char *key, int64_t least, int64_t most,
		   int64_t *number, GError **error);

/* "" unless the member is a text. */
const char *source_text(const json_t *object, const char *key);

#endif
