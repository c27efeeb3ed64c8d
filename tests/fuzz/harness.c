#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *scratch;

static void part_clear(void *data)
{
	g_free(((struct part *)data)->name);
	g_free(((struct part *)data)->text);
}

GArray *fuzz_parts(const char *input, size_t size)
{
	GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct part));
	const char *end = input + size, *text;

	g_array_set_clear_func(parts, part_clear);
	while (end - input > 4 && (text = memchr(input + 4, '\n', end - input - 4))) {
		const char *next = memmem(text + 1, end - text - 1, "\n==> ", 5);
		struct part part = { g_strndup(input + 4, text - input - 4),
				     .size = (next ? next : end) - text - 1 };

		part.text = memcpy(g_malloc0(part.size + 1), text + 1, part.size);
		g_array_append_val(parts, part);
		input = next ? next + 1 : end;
	}
	return parts;
}

void fuzz_write(const char *path, const void *bytes, size_t size)
{
	g_autofree char *folder = g_path_get_dirname(path);

	g_mkdir_with_parents(folder, 0700);
	g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

bool fuzz_is_inner_path(const char *path)
{
	for (const char *at = path; *at; at++)
		if (!g_ascii_isalnum(*at) && !strchr("_-:./", *at))
			return false;
	return g_ascii_isalpha(*path) && !strstr(path, "..") && strlen(path) < 200;
}

static int remove_inner(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return place->level ? remove(path) : 0;
}

static void remove_scratch(void)
{
	rmdir(scratch);
}

/* Whatever an input holds, a terminal gets only text. */
static ssize_t check_output(void *unused, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((uint8_t)bytes[i] < ' ' && bytes[i] != '\n')
			abort();
	return (ssize_t)size;
}

static void show_and_abort(const char *domain, GLogLevelFlags level, const char *message,
			   void *unused)
{
	if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING)) {
		dprintf(STDERR_FILENO, "%s\n", message);
		abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	static FILE *checked;
	FILE *out = stdout, *err = stderr;
	int home = open(".", O_PATH | O_CLOEXEC);

	if (!scratch) {
		scratch = g_dir_make_tmp("ncclrec-fuzz-XXXXXX", NULL);
		checked = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = check_output });
		atexit(remove_scratch);
		setlocale(LC_CTYPE, "C.UTF-8");
		g_log_set_default_handler(show_and_abort, NULL);
	}
	if (!scratch || chdir(scratch) != 0)
		abort();
	stdout = stderr = checked;

	bool accepted = fuzz_input((const char *)input, size);

	fflush(checked);
	stdout = out;
	stderr = err;
	if (nftw(scratch, remove_inner, 16, FTW_DEPTH | FTW_PHYS) != 0 || fchdir(home) != 0)
		abort();
	close(home);
#ifdef WITHOUT_LIBFUZZER
	puts(accepted ? "accepted" : "refused");
#else
	(void)accepted;
#endif
	return 0;
}
