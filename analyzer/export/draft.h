/* Output that appears whole or not at all. Each file is written under a hidden name beside its
 * place, and moves there on commit. A failure, or a signal that can be caught, removes the hidden
 * files and leaves what was there before. One draft at a time. */
#ifndef ANALYZER_EXPORT_DRAFT_H
#define ANALYZER_EXPORT_DRAFT_H

#include "analyzer/error.h"

#include <stdio.h>

typedef struct draft Draft;

Draft *draft_new(void);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* Makes the folder if it is absent; it then stays only on commit. */
bool draft_folder(Draft *draft, const char *path, GError **error);

/* The draft closes the stream, and reports its errors on commit. A pipe or a device, which cannot
 * be replaced, is written directly. */
FILE *draft_open(Draft *draft, const char *path, GError **error);

/* The hidden name, for a library that opens the file itself. */
const char *draft_name(Draft *draft, const char *path, GError **error);

/* A nameless file on the disk of the output that was added last; the caller closes it. -1 on
 * failure. */
int draft_scratch(Draft *draft, GError **error);

bool draft_commit(Draft *draft, GError **error);

/* Fails with the path and what errno says. */
bool fail_to_write(const char *path, GError **error);

#endif
