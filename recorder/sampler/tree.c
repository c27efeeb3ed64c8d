#include "recorder/sampler/tree.h"

#include <string.h>
#include <unistd.h>

static G_GNUC_PRINTF(2, 0) char *path_from(const char *root, const char *format, va_list arguments)
{
	g_autofree char *relative = g_strdup_vprintf(format, arguments);

	return g_build_filename(root, relative, NULL);
}

#define FORMAT_PATH(path)                                                                          \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		(path) = path_from(root, format, arguments);                                       \
		va_end(arguments);                                                                 \
	} while (0)

char *tree_path(const char *root, const char *format, ...)
{
	char *path;

	FORMAT_PATH(path);
	return path;
}

bool tree_has(const char *root, const char *format, ...)
{
	g_autofree char *path = NULL;

	FORMAT_PATH(path);
	return access(path, F_OK) == 0;
}

char *tree_text(const char *root, const char *format, ...)
{
	g_autofree char *path = NULL;
	char *text;

	FORMAT_PATH(path);
	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

GStrv tree_names(const char *root, const char *format, ...)
{
	g_autofree char *path = NULL;
	GPtrArray *names;

	FORMAT_PATH(path);

	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	if (!folder)
		return NULL;
	names = g_ptr_array_new();
	for (const char *name; (name = g_dir_read_name(folder));)
		g_ptr_array_add(names, g_strdup(name));
	g_ptr_array_sort(names, by_name);
	g_ptr_array_add(names, NULL);
	return (GStrv)g_ptr_array_free(names, FALSE);
}

char *text_field(const char *text, const char *key, char separator)
{
	for (const char *line = text; line && *line; line = strchrnul(line, '\n')) {
		const char *rest;

		line += *line == '\n';
		if (!g_str_has_prefix(line, key))
			continue;
		rest = line + strlen(key);
		rest += separator == ' ' ? 0 : strspn(rest, " \t");
		if (*rest == separator)
			return g_strstrip(g_strndup(rest + 1, strcspn(rest + 1, "\n")));
	}
	return NULL;
}
