#include "analyzer/cli/cli.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,
COMMANDS(DECLARE)
static const struct command *const commands[] = { COMMANDS(LIST) NULL };

static int usage(FILE *out, int status)
{
	fputs("Usage: ncclana COMMAND [OPTION]... RUN\n\n"
	      "Analyses the traces of NCCL jobs run with NCCL_PROFILER_PLUGIN=ncclrec.\n\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'ncclana COMMAND --help' lists a command's options.\n", out);
	return status;
}

static int run(const struct command *command, int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	int status = command->run(command, argc, argv, &error);

	if (!error && (fflush(stdout) != 0 || ferror(stdout)))
		fail(&error, "standard output: %s", g_strerror(errno));
	if (!error)
		return status;
	cli_message("%s", error->message);
	return EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
	/* Arguments and output are UTF-8, and numbers plain, in every locale. */
	setlocale(LC_CTYPE, "C.UTF-8");

	if (argc < 2)
		return usage(stderr, EXIT_TROUBLE);
	if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h"))
		return usage(stdout, EXIT_FINE);
	if (g_str_equal(argv[1], "--version"))
		return puts("ncclana " NCCLREC_VERSION) < 0 ? EXIT_TROUBLE : EXIT_FINE;
	for (const struct command *const *command = commands; *command; command++)
		if (g_str_equal(argv[1], (*command)->name))
			return run(*command, argc - 1, argv + 1);
	cli_message("unknown command '%s'; 'ncclana --help' lists them", argv[1]);
	return EXIT_TROUBLE;
}
