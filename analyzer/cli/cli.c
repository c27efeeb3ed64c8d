#include "analyzer/cli/cli.h"

#include "analyzer/text/units.h"

#include <stdio.h>

GStrv cli_parse(const struct command *command, const GOptionEntry *entries, GOptionGroup *group,
		char **argv, GError **error)
{
	g_autofree char *program = g_strconcat("ncclana ", command->name, NULL);
	g_autofree char *example = g_strconcat("Example:\n  ", command->example, NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
	g_auto(GStrv) arguments = g_strdupv(argv);
	g_autoptr(GStrvBuilder) operands = g_strv_builder_new();

	g_set_prgname(program);
	g_option_context_set_summary(context, command->summary);
	g_option_context_set_description(context, example);
	if (group)
		g_option_context_set_main_group(context, group);
	if (entries)
		g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse_strv(context, &arguments, error))
		return NULL;
	for (char **operand = arguments + 1; *operand; operand++)
		if (!g_str_equal(*operand, "--"))
			g_strv_builder_add(operands, *operand);
	return g_strv_builder_end(operands);
}

void cli_message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *line = text_printable(message);

	fprintf(stderr, "ncclana: %s\n", line);
}

char *cli_data_folder(const char *name)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(program ? program : ".");
	g_autofree char *relative = g_build_filename("..", "share", "ncclrec", name, NULL);

	return g_canonicalize_filename(relative, folder);
}
