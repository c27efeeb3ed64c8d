/* Reads a host's proc, sys, dev and etc, which lie under `root`: "/" for this one. A path is a
 * printf format. NULL means that it cannot be read. */
#ifndef SAMPLER_TREE_H
#define SAMPLER_TREE_H

#include <glib.h>
#include <stdbool.h>

char *tree_path(const char *root, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool tree_has(const char *root, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Without the white space around it. */
char *tree_text(const char *root, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A folder's names, sorted. */
GStrv tree_names(const char *root, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The rest of the first line of `text` that begins with `key` and, after blanks, `separator`. */
char *text_field(const char *text, const char *key, char separator);

#endif
