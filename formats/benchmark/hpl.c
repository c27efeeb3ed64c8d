/* Each problem that HPL solves is a curve of its own, because each has its own residual check. */
#include "formats/benchmark/parser.h"

#include <math.h>

enum { VARIANT, N, NB, P, Q, TIME, GFLOPS, REFINE, ITERATIONS, REFINED_GFLOPS };

/* Rates have an exponent of two digits, which tells a whole one from a cut one. */
static double rate_in(struct parser *parser, const char *word)
{
	return matches(parser, "e[+-]\\d\\d$", word) ? number_in(word) : NAN;
}

static struct curve *read_row(struct parser *parser, const char *text, bool refines)
{
	g_auto(GStrv) all = split_words(text, " \t()");
	char **words = all + g_str_has_prefix(text, "HPL");

	if (g_strv_length(words) <= (refines ? REFINED_GFLOPS : GFLOPS))
		return NULL;
	double gflops = rate_in(parser, words[GFLOPS]);
	double refined = refines ? rate_in(parser, words[REFINED_GFLOPS]) : NAN;
	uint64_t ranks = (uint64_t)count_in(words[P]) * count_in(words[Q]);

	if (isnan(gflops) || (refines && isnan(refined)) || !ranks || ranks > INT32_MAX)
		return NULL;
	g_autofree char *setup = g_strdup_printf("%s, N %s, NB %s, %s x %s", words[VARIANT],
						 words[N], words[NB], words[P], words[Q]);
	struct curve *curve =
		begin_curve(parser, (struct curve){ .benchmark = "hpl",
						    .test = refines ? "HPL-AI" : "HPL",
						    .setup = setup,
						    .ranks = ranks });

	add_point(curve, MEASURE_GFLOPS, BENCHMARK_NO_SIZE, gflops);
	add_point(curve, MEASURE_REFINED_GFLOPS, BENCHMARK_NO_SIZE, refined);
	return curve;
}

void parse_hpl(struct parser *parser)
{
	struct curve *curve = NULL;

	for (const struct line *line = parser->lines; line < parser->end; line++) {
		if (matches(parser, "^(HPL[_-]\\w+\\s+)?W[RC]\\w+(?:\\s+\\d|$)", line->text)) {
			curve = read_row(parser, line->text, *line->text == 'H');
			if (!curve)
				leave_out(parser, line);
		} else if (curve &&
			   matches(parser, "^\\|\\|Ax-b\\|\\|.*(PASSED|FAILED)", line->text)) {
			validate(curve, *parser->groups[1] == 'P');
		}
	}
}
