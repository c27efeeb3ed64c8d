/* Runs one of ncclana's commands in this process. */
#ifndef TESTS_FUZZ_NCCLANA_H
#define TESTS_FUZZ_NCCLANA_H

#include "analyzer/cli/cli.h"
#include "tests/fuzz/fuzz.h"

extern const struct command check_command, diagnose_command, diff_command, doctor_command,
	dump_command, export_command, extract_command, import_command, info_command,
	profile_command, replay_command, report_command, stats_command;

/* False if it would exit with status 2. argv[0] is not looked at. */
static inline bool ncclana_argv(const struct command *command, char **argv)
{
	g_autoptr(GError) error = NULL;

	command->run(command, (int)g_strv_length(argv), argv, &error);
	return !error;
}

#define NCCLANA(name, ...)                                                                         \
	ncclana_argv(&name##_command, (char **)(const char *[]){ #name, __VA_ARGS__, NULL })

#endif
