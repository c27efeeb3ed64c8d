/* What is read without GLib. A part named "transcript" is the player's, "simulator" has an option
 * a line, and one named after a variable is its value for the plugin. */
#include "recorder/plugin/settings.h"
#include "samples/host/fail.h"
#include "samples/play/transcript.h"
#include "samples/sim/faults.h"
#include "samples/sim/options.h"
#include "tests/fuzz/fuzz.h"

#include <getopt.h>
#include <setjmp.h>
#include <string.h>

/* The drivers end the program at a mistake, and so never free anything. */
static jmp_buf mistake;
static bool driving;
static GHashTable *allocations;

struct communicator foreign_communicator;
struct event foreign_event;

void __real_free(void *memory);
_Noreturn void __real_exit(int status);
void *__real_allocate(size_t count, size_t size);

_Noreturn void __wrap_exit(int status)
{
	if (driving)
		longjmp(mistake, 1);
	__real_exit(status);
}

void *__wrap_allocate(size_t count, size_t size)
{
	void *memory = __real_allocate(count, size);

	g_hash_table_add(allocations, memory);
	return memory;
}

void __wrap_free(void *memory)
{
	if (!driving || !g_hash_table_remove(allocations, memory))
		__real_free(memory);
}

static void read_transcript(char **unused)
{
	struct line line;

	transcript_open("transcript");
	while (transcript_read(&line))
		;
}

static void read_options(char **argv)
{
	static struct job job;
	static struct faults faults;

	optind = opterr = 0;
	faults = (struct faults){ 0 };
	options_read(&job, (int)g_strv_length(argv), argv);
	job_lay_out(&job);
	faults_read(&job, &faults);
}

static bool drive(void (*read)(char **argv), const char *arguments)
{
	static bool accepted;
	GStrv argv = g_strsplit(arguments, "\n", 0);

	allocations = g_hash_table_new_full(NULL, NULL, g_free, NULL);
	accepted = false;
	driving = true;
	if (!setjmp(mistake)) {
		read(argv);
		accepted = true;
	}
	driving = false;
	g_hash_table_unref(allocations);
	g_strfreev(argv);
	return accepted;
}

void warn_once(const char *format, ...)
{
}

static bool read_settings(GArray *parts)
{
	g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
	char **own = environ;
	struct settings settings;

	for (unsigned i = 0; i < parts->len; i++) {
		const struct part *part = &g_array_index(parts, struct part, i);

		g_ptr_array_add(variables, g_strconcat(part->name, "=", part->text, NULL));
	}
	g_ptr_array_add(variables, NULL);
	environ = (char **)variables->pdata;
	settings_read(&settings);
	environ = own;
	g_assert(settings.folder[0] == '/' && settings.flush_ns > 0 && settings.max_size > 0);
	return !*settings.ignored;
}

bool fuzz_input(const char *input, size_t size)
{
	g_autoptr(GArray) parts = fuzz_parts(input, size);
	const struct part *first = (const struct part *)parts->data;

	if (parts->len && g_str_equal(first->name, "transcript")) {
		fuzz_write("transcript", first->text, first->size);
		return drive(read_transcript, "");
	}
	if (parts->len && g_str_equal(first->name, "simulator"))
		return *first->text && drive(read_options, first->text);
	return read_settings(parts);
}
