#include "analyzer/cli/selection.h"
#include "analyzer/extract/extract.h"
#include "analyzer/extract/extract_views.h"
#include "analyzer/text/json.h"
#include "analyzer/text/units.h"

static bool mark_range(const char *text, GPtrArray *ranks, bool *chosen, GError **error)
{
	g_auto(GStrv) ends = g_strsplit(text, "-", 2);
	guint64 first, last;
	bool any = false;

	if (!ends[0] ||
	    !g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, G_MAXINT, &first, NULL) ||
	    !g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] != NULL]), 10, first, G_MAXINT,
					&last, NULL))
		return fail(error, "--ranks: '%s' is not a rank or a range, as in 0-7,13", text);
	for (unsigned r = 0; r < ranks->len; r++) {
		guint64 number = ((struct rank *)ranks->pdata[r])->number;

		if (number >= first && number <= last)
			any = chosen[r] = true;
	}
	return any || fail(error, "--ranks: the launch has no trace of rank %s", text);
}

static GPtrArray *choose_ranks(const char *text, GPtrArray *ranks, GError **error)
{
	g_auto(GStrv) ranges = g_strsplit(text ? text : "", ",", 0);
	g_autofree bool *chosen = g_new0(bool, ranks->len + 1);
	GPtrArray *kept;

	if (text && !*ranges && !mark_range(text, ranks, chosen, error))
		return NULL;
	for (char **range = ranges; *range; range++)
		if (!mark_range(*range, ranks, chosen, error))
			return NULL;
	kept = g_ptr_array_new();
	for (unsigned r = 0; r < ranks->len; r++)
		if (!text || chosen[r])
			g_ptr_array_add(kept, ranks->pdata[r]);
	return kept;
}

static void tell_outcome(const struct extract *extract)
{
	if (extract->begins_earlier)
		cli_message("began before --from, to show how the unfinished operations started");
	if (extract->ends_later)
		cli_message("kept the end, since nothing more finishes after --to");
	cli_message("wrote %u trace file%s, %s, in %s", extract->files, text_plural(extract->files),
		    text_bytes((double)extract->bytes).text, extract->folder);
}

static int run(const struct command *command, int argc, char **argv, GError **error)
{
	g_autofree char *folder = NULL, *rank_list = NULL;
	gboolean anonymize = FALSE, json = FALSE, all_rows = FALSE;
	const GOptionEntry options[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &folder, "A new or empty folder",
		  "DIR" },
		{ "ranks", 0, 0, G_OPTION_ARG_STRING, &rank_list, "Only these ranks, as in 0-7,13",
		  "LIST" },
		{ "anonymize", 0, 0, G_OPTION_ARG_NONE, &anonymize,
		  "Leave no host, user, account, path or address in it" },
		CLI_JSON_OPTION(&json),
		CLI_ALL_OPTION(&all_rows),
		{ NULL },
	};
	g_auto(Selection) selection = { 0 };
	g_auto(GStrv) paths =
		cli_parse(command, options, selection_options(&selection), argv, error);

	if (paths && (!folder || !*folder))
		return fail(error, "extract: expected %s", command->operands);
	if (!paths || !selection_open(&selection, paths, LATEST_LAUNCH, error))
		return EXIT_TROUBLE;

	struct launch *launch = selection.launches->pdata[0];
	g_autoptr(GPtrArray) ranks = choose_ranks(rank_list, launch->ranks, error);
	g_autoptr(Anonymizer) anonymizer = anonymize ? anonymizer_new(launch) : NULL;
	struct extract extract = { launch, selection_range(&selection, launch), ranks, anonymizer,
				   folder };

	if (!ranks || !extract_write(&extract, error))
		return EXIT_TROUBLE;
	if (json)
		json_print(extract_json(&extract));
	else
		extract_print(&extract, all_rows);
	tell_outcome(&extract);
	return EXIT_FINE;
}

const struct command extract_command = {
	"extract",
	"RUN... -o DIR",
	"a smaller run to pass on",
	"ncclana extract ncclrec-4711 --from -2m --anonymize -o report-4711",
	run,
};
