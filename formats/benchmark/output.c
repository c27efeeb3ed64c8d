#include "formats/benchmark/output.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* docs/benchmarks.md states these. */
enum { MAX_BYTES = 256 << 20, MAX_LINES = 1000000, MAX_LINE = 8192 };

#define TIME_STAMP "\\[?\\d{4}-\\d\\d-\\d\\d[T ]\\d\\d:[\\d:.,+Z-]+\\]?|\\[[\\d :]*[:.][\\d:.]+\\]"
#define MPIRUN_TAG "(?:\\w{3} \\w{3} [ \\d:]+)?(?<label>\\[[^]]*\\])?<std(?:out|err)>:"
#define BRACKETED_LABEL "(?<label>\\[[^] ]+\\]):?"
#define RANK_OR_HOST "(?=[\\w.-]*\\d)(?<label>[\\w.-]+):(?=[\\s#]|$)"

struct splitter {
	GRegex *noise, *prefix, *log;
	GStringChunk *texts;
	GPtrArray *streams;
	GHashTable *by_label;
	GHashTable *interrupted; /* by label: the start of a line that a log line broke into */
	size_t kept;
};

bool output_fail(GError **error, const char *path, const char *cause)
{
	g_set_error(error, g_quark_from_static_string("benchmark"), 0, "%s: %s", path, cause);
	return false;
}

/* Returns what follows the prefixes, and appends those that name a process to `label`. */
static const char *skip_prefixes(const struct splitter *splitter, const char *text, GString *label)
{
	for (;;) {
		g_autoptr(GMatchInfo) match = NULL;
		int end = 0;

		if (!g_regex_match(splitter->prefix, text, 0, &match))
			return text;
		g_autofree char *name = g_match_info_fetch_named(match, "label");

		g_string_append(label, name ? name : "");
		g_match_info_fetch_pos(match, 0, NULL, &end);
		text += end;
	}
}

static void keep(struct splitter *splitter, const char *label, char *text, struct line line)
{
	if (!*g_strstrip(text))
		return;
	GArray *stream = g_hash_table_lookup(splitter->by_label, label);

	if (!stream) {
		stream = g_array_new(FALSE, FALSE, sizeof(struct line));
		g_ptr_array_add(splitter->streams, stream);
		g_hash_table_insert(splitter->by_label, g_strdup(label), stream);
	}
	line.text = g_string_chunk_insert(splitter->texts, text);
	g_array_append_val(stream, line);
	splitter->kept++;
}

static void add_line(struct splitter *splitter, struct line line)
{
	g_autofree char *clean =
		g_regex_replace_literal(splitter->noise, line.text, -1, 0, " ", 0, NULL);
	g_autoptr(GString) label = g_string_new(NULL);
	const char *text = skip_prefixes(splitter, clean ? clean : "", label);
	const char *before = g_hash_table_lookup(splitter->interrupted, label->str);
	g_autofree char *whole = g_strconcat(before ? before : "", before ? " " : "", text, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int start = 0;

	g_hash_table_remove(splitter->interrupted, label->str);
	if (!strstr(whole, "] NCCL ") || !g_regex_match(splitter->log, whole, 0, &match)) {
		keep(splitter, label->str, whole, line);
		return;
	}
	/* nccl-tests prints a row in pieces, between which NCCL may log. */
	g_match_info_fetch_pos(match, 0, &start, NULL);
	whole[start] = 0;
	if (g_ascii_isdigit(*g_strstrip(whole)) && start < MAX_LINE)
		g_hash_table_insert(splitter->interrupted, g_strdup(label->str), g_strdup(whole));
	else
		keep(splitter, label->str, whole, line);
}

/* Returns why the file cannot be read, or NULL. */
static const char *split_file(struct splitter *splitter, FILE *file)
{
	static const char *const too_large = "larger than 256 MiB";
	char text[MAX_LINE + 1];
	size_t length = 0, bytes = 0;
	struct stat status;

	if (fstat(fileno(file), &status) == 0 && status.st_size > MAX_BYTES)
		return too_large;
	for (unsigned number = 1;;) {
		int byte = getc_unlocked(file);

		if (byte != EOF && ++bytes > MAX_BYTES)
			return too_large;
		if (byte != EOF && byte != '\n' && byte != '\r') {
			if (byte && length <= MAX_LINE)
				text[length++] = byte;
			continue;
		}
		if (length && length <= MAX_LINE) {
			text[length] = 0;
			add_line(splitter, (struct line){ text, number, byte == EOF });
		}
		if (splitter->kept > MAX_LINES)
			return "more than 1,000,000 lines besides NCCL's log";
		if (byte == EOF)
			return ferror(file) ? g_strerror(errno) : NULL;
		number += byte == '\n';
		length = 0;
	}
}

static GRegex *compile(const char *pattern)
{
	return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
}

GPtrArray *output_read(const char *path, GStringChunk *texts, GError **error)
{
	FILE *file = fopen(path, "re");

	if (!file) {
		output_fail(error, path, g_strerror(errno));
		return NULL;
	}
	/* Colours, a byte-order mark, and the no-break spaces of text copied from a web page. */
	g_autoptr(GRegex) noise = compile("\\e\\[[\\d;]*[mK]|\\xef\\xbb\\xbf|\\xc2\\xa0");
	g_autoptr(GRegex) prefix = compile("^\\s*(?:" MPIRUN_TAG "|" TIME_STAMP "|" BRACKETED_LABEL
					   "|" RANK_OR_HOST ")");
	g_autoptr(GRegex) log = compile("(?:" TIME_STAMP ")? ?(?:[A-Za-z][\\w.-]{0,255}|"
					"(?<!\\S)[\\d.]+):\\d+:\\d+ \\[-?\\d+\\] NCCL ");
	g_autoptr(GPtrArray) streams =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) by_label =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) interrupted =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	const char *cause = split_file(
		&(struct splitter){ noise, prefix, log, texts, streams, by_label, interrupted },
		file);

	fclose(file);
	if (!cause)
		return g_steal_pointer(&streams);
	output_fail(error, path, cause);
	return NULL;
}
