/* IOR's table of results, as text or as CSV. Each iteration is a point at the transfer size. */
#include "formats/benchmark/parser.h"

#include <math.h>

#define SEPARATORS " \t,;\""

struct test {
	struct curve heading;
	GStrv columns;
	bool decimal_comma; /* a spreadsheet that separates with semicolons may write them */
	struct curve *curve;
};

static const char *cell(const struct test *test, char **row, const char *column)
{
	for (unsigned i = 0; test->columns[i]; i++)
		if (g_ascii_strcasecmp(test->columns[i], column) == 0)
			return row[i];
	return NULL;
}

/* Even a garbled row, so that none is skipped in silence. */
static bool is_row(struct parser *parser, const char *text)
{
	return matches(
		parser,
		"(?i)^\"?(?:write|read)(?:\"?[,;]|[\\s\"]+\\d)|(?:[\\s,;\"]++\\d++\\.\\d++){6}",
		text);
}

static bool read_row(struct parser *parser, struct test *test, char **row)
{
	const char *access = cell(test, row, "access");

	if (!access || !matches(parser, "(?i)^(?:write|read)$", access))
		return false;
	bool writes = g_ascii_tolower(*access) == 'w';
	double bandwidth = number_in(cell(test, row, "bw(MiB/s)"));
	double kib = number_in(cell(test, row, "xfer(KiB)"));
	uint64_t size = isnan(kib) ? BENCHMARK_NO_SIZE : (uint64_t)round(kib * 1024);
	unsigned tasks = count_in(cell(test, row, "numTasks"));

	if (isnan(bandwidth))
		return false;
	if (tasks && tasks != test->heading.ranks) {
		test->heading.ranks = tasks;
		test->curve = NULL;
	}
	if (!test->curve)
		test->curve = begin_curve(parser, test->heading);
	add_point(test->curve, writes ? MEASURE_WRITE : MEASURE_READ, size, bandwidth);
	add_point(test->curve, writes ? MEASURE_WRITE_IOPS : MEASURE_READ_IOPS, size,
		  number_in(cell(test, row, "IOPS")));
	return true;
}

static void read_line(struct parser *parser, struct test *test, const struct line *line)
{
	g_autofree char *text =
		g_strdelimit(g_strdup(line->text), test->decimal_comma ? "," : "", '.');
	g_auto(GStrv) row = split_words(text, SEPARATORS);
	bool fits = g_strv_length(row) == g_strv_length(test->columns);

	if (fits && read_row(parser, test, row))
		return;
	if (is_row(parser, text) || (fits && !isnan(number_in(cell(test, row, "bw(MiB/s)")))))
		leave_out(parser, line);
}

static void read_option(struct parser *parser, struct curve *heading, const char *name,
			const char *value)
{
	if (g_str_equal(name, "api"))
		heading->test = keep_text(parser, value);
	else if (g_str_equal(name, "access"))
		heading->setup = keep_text(parser, value);
	else if (g_str_equal(name, "nodes"))
		heading->nodes = count_in(value);
	else
		heading->ranks = count_in(value);
}

void parse_ior(struct parser *parser)
{
	const struct curve blank = { .benchmark = "ior" };
	struct test test = { .heading = blank };

	for (const struct line *line = parser->lines; line < parser->end; line++) {
		if (matches(parser, "^(api|access|nodes|tasks|clients)\\s*[:=]\\s*(\\S+)",
			    line->text)) {
			read_option(parser, &test.heading, parser->groups[1], parser->groups[2]);
		} else if (matches(parser, "(?i)^(?=.*\\baccess\\b).*bw\\(MiB/s\\)", line->text)) {
			g_strfreev(test.columns);
			test.columns = split_words(line->text, SEPARATORS);
			test.decimal_comma = strchr(line->text, ';');
			test.curve = NULL;
		} else if (!test.columns) {
			continue;
		} else if (matches(parser,
				   "^(?:Summary of all tests|Operation\\s+Max)|"
				   "MPI Coordinated Test",
				   line->text)) {
			/* The summary repeats the results, in other columns. */
			g_strfreev(test.columns);
			test = (struct test){ .heading = blank };
		} else if (test.curve && strstr(line->text, "Incorrect data on")) {
			validate(test.curve, false);
		} else {
			read_line(parser, &test, line);
		}
	}
	g_strfreev(test.columns);
}
