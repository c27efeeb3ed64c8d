#include "analyzer/import/import.h"

#include "analyzer/import/interruption.h"
#include "formats/trace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

struct import {
	char *folder;
	GPtrArray *partial_paths, *final_paths;
	int fd;
	struct nt_output *output;
};

Import *import_new(const char *folder)
{
	Import *import = g_new(Import, 1);

	*import = (Import){ g_strdup(folder), g_ptr_array_new_with_free_func(g_free),
			    g_ptr_array_new_with_free_func(g_free), -1 };
	return import;
}

static bool fail_in_folder(const Import *import, int cause, GError **error)
{
	return fail(error, "%s: cannot write: %s", import->folder, g_strerror(cause));
}

static bool close_file(Import *import, GError **error)
{
	int fd = import->fd;

	g_clear_pointer(&import->output, nt_output_free);
	import->fd = -1;
	return fd < 0 || close(fd) == 0 || fail_in_folder(import, errno, error);
}

void import_free(Import *import)
{
	close_file(import, NULL);
	for (unsigned i = 0; i < import->partial_paths->len; i++)
		g_unlink(import->partial_paths->pdata[i]);
	g_ptr_array_unref(import->partial_paths);
	g_ptr_array_unref(import->final_paths);
	g_free(import->folder);
	g_free(import);
}

static char *digest_of(const char *identity)
{
	char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);

	digest[16] = '\0';
	return digest;
}

static char *path_of(const Import *import, const char *kind, const char *identity)
{
	g_autofree char *digest = digest_of(identity);

	return g_strdup_printf("%s/imported-%s-%s.nctr", import->folder, kind, digest);
}

bool import_holds(const Import *import, const char *kind, const char *identity)
{
	g_autofree char *path = path_of(import, kind, identity);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool import_begin(Import *import, const char *kind, const char *identity,
		  const struct nt_fact *facts, size_t fact_count, int64_t start_ns, GError **error)
{
	g_autofree char *digest = digest_of(identity);
	g_autofree char *path = path_of(import, kind, identity);
	g_autofree char *partial = g_strconcat(path, ".XXXXXX", NULL);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct nt_fact));

	if (!close_file(import, error))
		return false;
	if (g_mkdir_with_parents(import->folder, 0777) == 0)
		import->fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);
	if (import->fd < 0)
		return fail_in_folder(import, errno, error);
	g_ptr_array_add(import->partial_paths, g_steal_pointer(&partial));
	g_ptr_array_add(import->final_paths, g_steal_pointer(&path));
	import->output = nt_output_new(import->fd);
	if (!import->output)
		return fail_in_folder(import, ENOMEM, error);
	g_array_append_vals(rows, facts, fact_count);
	g_array_append_vals(rows, ((struct nt_fact[]){ { "kind", kind }, { "trace", digest } }), 2);
	return import_write(import, NT_FACTS, rows->data, rows->len, start_ns, start_ns, error);
}

bool import_write(Import *import, enum nt_table_id table, const void *rows, size_t count,
		  int64_t floor_ns, int64_t newest_ns, GError **error)
{
	int result = nt_output_write(import->output, table, rows, count, floor_ns, newest_ns);

	return result == 0 ? uninterrupted(error) : fail_in_folder(import, -result, error);
}

int import_commit(Import *import, GError **error)
{
	unsigned files = import->partial_paths->len;

	if (!close_file(import, error))
		return -1;
	for (unsigned i = 0; i < files; i++) {
		if (g_rename(import->partial_paths->pdata[i], import->final_paths->pdata[i]) != 0) {
			fail_in_folder(import, errno, error);
			return -1;
		}
	}
	g_ptr_array_set_size(import->partial_paths, 0);
	return files;
}
