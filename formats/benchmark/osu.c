#include "formats/benchmark/parser.h"

#include <math.h>

struct table {
	struct curve heading;
	const struct measure
		*measure; /* of the first column after the size; NULL before a heading */
	bool sized, has_message_rate;
	struct curve *curve;
	unsigned columns;
	double last_size;
};

/* The program that prints this title, or else the title. */
static const char *program_of(struct parser *parser, const char *title)
{
	static const char *const programs[][2] = {
		{ "Latency", "osu_latency" },
		{ "Multi Latency", "osu_multi_lat" },
		{ "Bandwidth", "osu_bw" },
		{ "Bi-Directional Bandwidth", "osu_bibw" },
		{ "Multiple Bandwidth / Message Rate", "osu_mbw_mr" },
		{ "All-to-All Personalized Exchange Latency", "osu_alltoall" },
		{ "Allgather Latency", "osu_allgather" },
		{ "Allreduce Latency", "osu_allreduce" },
		{ "Barrier Latency", "osu_barrier" },
		{ "Broadcast Latency", "osu_bcast" },
		{ "Gather Latency", "osu_gather" },
		{ "Reduce Latency", "osu_reduce" },
		{ "Reduce_scatter Latency", "osu_reduce_scatter" },
		{ "Scatter Latency", "osu_scatter" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
		if (g_ascii_strcasecmp(title, programs[i][0]) == 0)
			return programs[i][1];
	return keep_text(parser, title);
}

static void read_comment(struct parser *parser, struct table *table, const char *text)
{
	if (matches(parser, "^#\\s*OSU ([^ _]+)[ _](.+?) Test", text)) {
		*table = (struct table){ .heading = { .benchmark = "osu" } };
		table->heading.setup = keep_text(parser, parser->groups[1]);
		table->heading.test = program_of(parser, parser->groups[2]);
	} else if (!table->heading.benchmark) {
		return;
	} else if (matches(parser, "^#\\s*\\[ pairs: (\\d+) \\]", text)) {
		table->heading.ranks = 2 * count_in(parser->groups[1]);
	} else if (matches(parser, "^#\\s*(Size\\s+)?[A-Za-z ]*\\(?(us\\)|MB/s)", text)) {
		table->sized = *parser->groups[1];
		table->measure =
			&measures[*parser->groups[2] == 'u' ? MEASURE_LATENCY : MEASURE_BANDWIDTH];
		table->has_message_rate = strstr(text, "Messages/s");
		table->curve = NULL;
	} else if (matches(parser, "^#\\s*size\\s+count", text)) {
		*table = (struct table){ 0 }; /* nccl-tests follows in the same file */
	}
}

static bool read_row(struct parser *parser, struct table *table, const struct line *line)
{
	g_auto(GStrv) words = split_words(line->text, " \t");
	unsigned columns = g_strv_length(words);
	const char *figure = words[table->sized];
	double size = table->sized ? number_in(words[0]) : 0, value = number_in(figure);

	if (isnan(size) || isnan(value) || !strchr(figure, '.'))
		return false;
	/* Every figure has two decimals, which tells a whole last line from a cut one. */
	if (line->unterminated && !matches(parser, "(?:\\.\\d\\d|Pass|Fail)$", line->text))
		return false;
	if (!table->curve || (table->sized && size <= table->last_size)) {
		table->curve = begin_curve(parser, table->heading);
		table->columns = columns;
	}
	if (columns != table->columns)
		return false;
	table->last_size = size;
	add_point(table->curve, table->measure - measures,
		  table->sized ? (uint64_t)size : BENCHMARK_NO_SIZE, value);
	if (table->has_message_rate && table->sized)
		add_point(table->curve, MEASURE_MESSAGE_RATE, size, number_in(words[2]));
	if (matches(parser, "\\s(Pass|Fail)", line->text))
		validate(table->curve, *parser->groups[1] == 'P');
	return true;
}

void parse_osu(struct parser *parser)
{
	struct table table = { 0 };

	for (const struct line *line = parser->lines; line < parser->end; line++) {
		if (*line->text == '#')
			read_comment(parser, &table, line->text);
		else if (!table.measure)
			continue;
		else if (table.curve && strstr(line->text, "DATA VALIDATION ERROR"))
			validate(table.curve, false);
		else if (matches(parser, "^\\d[\\d\\s.,]*+(?:[PF][a-z]*[\\d\\s.]*)?$",
				 line->text) &&
			 !read_row(parser, &table, line))
			leave_out(parser, line);
		else if (table.curve && !table.sized)
			table.measure = NULL; /* such a table has one row */
	}
}
