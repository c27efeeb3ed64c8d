/* What the parsers share. Each sees all of one process's lines, and takes what it recognises. */
#ifndef FORMATS_BENCHMARK_PARSER_H
#define FORMATS_BENCHMARK_PARSER_H

#include "formats/benchmark/benchmark.h"
#include "formats/benchmark/output.h"

struct parser {
	Benchmarks *benchmarks;
	const char *path;
	const struct line *lines, *end;
	GHashTable *patterns; /* compiled, by their text's address */
	GStrv groups;	      /* of the last match */
	unsigned rows_left_out, first_left_out;
	/* Any process may report the failure that ended rank 0's table before its footer. */
	unsigned failure_line;
	GPtrArray *unfinished; /* struct curve */
};

void parse_nccl_tests(struct parser *parser);
void parse_osu(struct parser *parser);
void parse_hpl(struct parser *parser);
void parse_ior(struct parser *parser);
void parse_speedtest(struct parser *parser);

/* `pattern` is a literal. Its groups are in parser->groups until the next match. */
bool matches(struct parser *parser, const char *pattern, const char *text);

/* The words of a text, between any of the separators. */
GStrv split_words(const char *text, const char *separators);

/* NaN unless the whole word is a decimal number from 0 to BENCHMARK_MAX_VALUE. */
double number_in(const char *word);

/* 0 unless the word is a possible number of ranks. */
unsigned count_in(const char *word);

/* A copy that lives as long as the results. */
const char *keep_text(struct parser *parser, const char *text);

struct curve *begin_curve(struct parser *parser, struct curve heading);

/* NaN adds nothing. */
void add_point(struct curve *curve, enum measure_id measure, uint64_t size, double value);

/* A failure outlasts any number of passes. */
void validate(struct curve *curve, bool passed);

/* For a row that is cut or garbled. */
void leave_out(struct parser *parser, const struct line *line);

#endif
