/* The postmortem as one HTML page, which needs no script and loads nothing. */
#ifndef ANALYZER_PAGE_H
#define ANALYZER_PAGE_H

#include "analyzer/run/scope.h"
#include "formats/profile/profile.h"

/* `profile` and its name may be NULL. On failure, what was at `path` stays as it was. */
bool page_write(const Scope *scope, const char *path, const Profile *profile,
		const char *profile_name, GError **error);

#endif
