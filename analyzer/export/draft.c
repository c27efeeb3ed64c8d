#include "analyzer/export/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct draft_file {
	char *path;   /* as the user gave it */
	char *target; /* with symbolic links followed */
	char *hidden; /* NULL if it is written directly */
	FILE *stream;
	struct draft_file *earlier;
};

static const int caught[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGXFSZ };

struct draft {
	struct draft_file *_Atomic last;
	char *_Atomic made_folder;
	char *disk; /* the folder of the latest output */
	struct sigaction previous[G_N_ELEMENTS(caught)];
};

static Draft *_Atomic current;

bool fail_to_write(const char *path, GError **error)
{
	return fail(error, "%s: cannot write: %s", path, g_strerror(errno));
}

/* Safe in a signal handler. */
static void discard(const Draft *draft)
{
	for (const struct draft_file *file = draft->last; file; file = file->earlier)
		if (file->hidden)
			unlink(file->hidden);
	if (draft->made_folder)
		rmdir(draft->made_folder);
}

static void on_signal(int number)
{
	discard(current);
	signal(number, SIG_DFL);
	raise(number);
}

Draft *draft_new(void)
{
	Draft *draft = g_new0(Draft, 1);

	current = draft;
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++) {
		/* Past a limit on file size, the write then fails like one to a full disk. */
		struct sigaction action = { .sa_handler =
						    caught[i] == SIGXFSZ ? SIG_IGN : on_signal };

		sigaction(caught[i], NULL, &draft->previous[i]);
		if (draft->previous[i].sa_handler == SIG_DFL)
			sigaction(caught[i], &action, NULL);
	}
	return draft;
}

void draft_free(Draft *draft)
{
	discard(draft);
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
		sigaction(caught[i], &draft->previous[i], NULL);
	for (struct draft_file *file = draft->last, *earlier; file; file = earlier) {
		earlier = file->earlier;
		g_clear_pointer(&file->stream, fclose);
		g_free(file->path);
		g_free(file->target);
		g_free(file->hidden);
		g_free(file);
	}
	g_free(draft->made_folder);
	g_free(draft->disk);
	g_free(draft);
}

/* Holds signals back until the end of the scope. */
typedef sigset_t Undisturbed;

static Undisturbed hold_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	return before;
}

static void release_signals(Undisturbed *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Undisturbed, release_signals)

bool draft_folder(Draft *draft, const char *path, GError **error)
{
	G_GNUC_UNUSED g_auto(Undisturbed) held = hold_signals();

	g_free(draft->disk);
	draft->disk = g_strdup(path);
	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		return true;
	if (mkdir(path, 0777) != 0)
		return fail(error, "%s: cannot make the folder: %s", path, g_strerror(errno));
	draft->made_folder = g_strdup(path);
	return true;
}

static struct draft_file *add_file(Draft *draft, const char *path)
{
	struct draft_file *file = g_new(struct draft_file, 1);

	*file = (struct draft_file){ .path = g_strdup(path), .earlier = draft->last };
	draft->last = file;
	return file;
}

static int create_in(const char *folder, char **name)
{
	g_autofree char *template = g_build_filename(folder, ".ncclana-partial-XXXXXX", NULL);
	int descriptor = g_mkstemp_full(template, O_RDWR | O_CLOEXEC, 0666);

	if (descriptor >= 0)
		*name = g_steal_pointer(&template);
	return descriptor;
}

static bool open_hidden(Draft *draft, struct draft_file *file, GError **error)
{
	G_GNUC_UNUSED g_auto(Undisturbed) held = hold_signals();
	struct stat earlier;
	bool replaces = stat(file->path, &earlier) == 0;

	if (replaces && !S_ISREG(earlier.st_mode))
		return fail(error, "%s: cannot write: it is %s", file->path,
			    S_ISDIR(earlier.st_mode) ? "a folder" : "not a regular file");
	file->target = replaces ? realpath(file->path, NULL) : g_strdup(file->path);
	if (!file->target || (replaces && access(file->target, W_OK) != 0))
		return fail_to_write(file->path, error);
	if (g_str_has_suffix(file->target, ".nctr"))
		return fail(error, "%s: that is a trace's name; choose another for the output",
			    file->path);
	g_free(draft->disk);
	draft->disk = g_path_get_dirname(file->target);

	int descriptor = create_in(draft->disk, &file->hidden);

	if (descriptor < 0 || !(file->stream = fdopen(descriptor, "w")))
		return fail_to_write(file->path, error);
	if (replaces)
		fchmod(descriptor, earlier.st_mode & 0777);
	return true;
}

FILE *draft_open(Draft *draft, const char *path, GError **error)
{
	struct draft_file *file = add_file(draft, path);
	struct stat status;

	if (stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
		return open_hidden(draft, file, error) ? file->stream : NULL;
	file->stream = fopen(path, "we");
	if (!file->stream)
		fail_to_write(path, error);
	return file->stream;
}

const char *draft_name(Draft *draft, const char *path, GError **error)
{
	struct draft_file *file = add_file(draft, path);

	return open_hidden(draft, file, error) ? file->hidden : NULL;
}

int draft_scratch(Draft *draft, GError **error)
{
	G_GNUC_UNUSED g_auto(Undisturbed) held = hold_signals();
	const char *folder = draft->disk ? draft->disk : g_get_tmp_dir();
	g_autofree char *name = NULL;
	int descriptor = create_in(folder, &name);

	if (descriptor < 0)
		fail_to_write(folder, error);
	else
		unlink(name);
	return descriptor;
}

static bool finish(struct draft_file *file)
{
	return fflush(file->stream) == 0 && !ferror(file->stream) &&
	       (!file->hidden || fsync(fileno(file->stream)) == 0) &&
	       fclose(g_steal_pointer(&file->stream)) == 0;
}

bool draft_commit(Draft *draft, GError **error)
{
	for (struct draft_file *file = draft->last; file; file = file->earlier)
		if (!finish(file))
			return fail_to_write(file->path, error);

	G_GNUC_UNUSED g_auto(Undisturbed) held = hold_signals();

	for (struct draft_file *file = draft->last; file; file = file->earlier) {
		if (file->hidden && rename(file->hidden, file->target) != 0)
			return fail_to_write(file->path, error);
		g_clear_pointer(&file->hidden, g_free);
	}
	g_free(atomic_exchange(&draft->made_folder, NULL));
	return true;
}
