#include "analyzer/import/sources.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_files(GPtrArray *files, char *source, bool (*wanted)(const char *name),
		      GError **error)
{
	FTS *walk = fts_open((char *[]){ source, NULL }, FTS_LOGICAL | FTS_NOCHDIR, by_name);
	bool fine = walk || fail(error, "%s: %s", source, g_strerror(errno));

	for (FTSENT *entry; fine && (entry = fts_read(walk));) {
		int kind = entry->fts_info;

		if (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR)
			fine = fail(error, "%s: %s", entry->fts_path, g_strerror(entry->fts_errno));
		else if (entry->fts_level == FTS_ROOTLEVEL
				 ? kind != FTS_D && kind != FTS_DP
				 : (kind == FTS_F || kind == FTS_SLNONE) &&
					   *entry->fts_name != '.' && wanted(entry->fts_name))
			g_ptr_array_add(files, g_strdup(entry->fts_path));
	}
	if (walk)
		fts_close(walk);
	return fine;
}

GPtrArray *sources_files(char *const *sources, bool (*wanted)(const char *name), const char *what,
			 GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);

	for (char *const *source = sources; *source; source++) {
		unsigned before = files->len;

		if (!add_files(files, *source, wanted, error))
			return NULL;
		if (files->len == before) {
			fail(error, "%s: no %s in this folder", *source, what);
			return NULL;
		}
	}
	return g_steal_pointer(&files);
}
