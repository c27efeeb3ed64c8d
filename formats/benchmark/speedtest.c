/* Ookla's speedtest and the Python speedtest-cli, each as JSON or as text. */
#include "formats/benchmark/parser.h"

#include <jansson.h>
#include <math.h>

/* A result takes about 50 lines when it is indented. */
enum { MAX_JSON_LINES = 200 };

static void add_result(struct parser *parser, double download, double upload, double latency_ms)
{
	if (isnan(download) && isnan(upload))
		return;
	struct curve *curve = begin_curve(parser, (struct curve){ .benchmark = "speedtest" });

	add_point(curve, MEASURE_DOWNLOAD, BENCHMARK_NO_SIZE, download);
	add_point(curve, MEASURE_UPLOAD, BENCHMARK_NO_SIZE, upload);
	add_point(curve, MEASURE_LATENCY, BENCHMARK_NO_SIZE, latency_ms * 1e3);
}

static double amount_in(const json_t *value)
{
	double amount = json_number_value(value);

	if (json_is_string(value))
		return number_in(json_string_value(value));
	return json_is_number(value) && amount >= 0 ? amount : NAN;
}

/* Ookla gives an object with bytes a second; speedtest-cli a number of bits a second. */
static double megabits_in(const json_t *value)
{
	return json_is_object(value) ? amount_in(json_object_get(value, "bandwidth")) * 8 / 1e6
				     : amount_in(value) / 1e6;
}

static void read_json(struct parser *parser, const struct line *first)
{
	g_autoptr(GString) text = g_string_new(first->text);
	const struct line *last = first;

	if (!g_str_has_suffix(first->text, "}"))
		while (last + 1 < parser->end && last - first < MAX_JSON_LINES &&
		       *last[1].text != '{')
			g_string_append(text, (++last)->text);
	json_auto_t *result = json_loads(text->str, JSON_DISABLE_EOF_CHECK, NULL);
	const json_t *ping = json_object_get(result, "ping");

	if (!result && strstr(text->str, "\"download\""))
		leave_out(parser, first);
	/* Ookla's progress reports have the same fields as its result. */
	if (!ping)
		return;
	add_result(parser, megabits_in(json_object_get(result, "download")),
		   megabits_in(json_object_get(result, "upload")),
		   amount_in(json_is_object(ping) ? json_object_get(ping, "latency") : ping));
}

void parse_speedtest(struct parser *parser)
{
	double download = NAN, latency_ms = NAN;

	for (const struct line *line = parser->lines; line < parser->end; line++) {
		if (*line->text == '{') {
			read_json(parser, line);
		} else if (matches(parser,
				   "^(?:Ping|(?:Idle )?Latency|Hosted by .*):\\s+([\\d.]+) ms",
				   line->text)) {
			latency_ms = number_in(parser->groups[1]);
		} else if (matches(parser, "^(Download|Upload):\\s+([\\d.]+) (?:Mbps|Mbit/s)",
				   line->text)) {
			double rate = number_in(parser->groups[2]);

			if (*parser->groups[1] == 'D') {
				add_result(parser, download, NAN, NAN);
				download = rate;
				continue;
			}
			add_result(parser, download, rate, latency_ms);
			download = latency_ms = NAN;
		}
	}
	add_result(parser, download, NAN, latency_ms);
}
