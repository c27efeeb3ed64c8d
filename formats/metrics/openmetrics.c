#include "formats/metrics/openmetrics.h"

#include <inttypes.h>

void openmetrics_append_label(GString *text, const struct metric_label *label)
{
	g_string_append(text, label->name);
	g_string_append(text, "=\"");
	for (const char *at = label->value; *at; at++) {
		if (*at == '"' || *at == '\\' || *at == '\n')
			g_string_append_c(text, '\\');
		g_string_append_c(text, *at == '\n' ? 'n' : *at);
	}
	g_string_append_c(text, '"');
}

void openmetrics_append(GString *text, const struct metric_series *series)
{
	g_autoptr(GString) identity = g_string_new(series->name);
	char separator = '{';

	for (size_t i = 0; i < series->label_count; i++) {
		if (g_str_equal(series->labels[i].name, "__name__"))
			continue;
		g_string_append_c(identity, separator);
		openmetrics_append_label(identity, &series->labels[i]);
		separator = ',';
	}
	if (separator == ',')
		g_string_append_c(identity, '}');

	for (size_t i = 0; i < series->sample_count; i++) {
		const struct metric_sample *sample = &series->samples[i];
		char value[G_ASCII_DTOSTR_BUF_SIZE], rest[sizeof(value) + 32];

		if (metric_is_stale(sample))
			continue;
		/* promtool truncates seconds x 1000, and the nearest double may lie just below a
		 * millisecond; the last digit keeps it above. */
		g_snprintf(rest, sizeof(rest), " %s %" PRId64 ".%03d%s\n",
			   g_ascii_dtostr(value, sizeof(value), sample->value), sample->ms / 1000,
			   (int)(sample->ms % 1000), sample->ms % 1000 ? "1" : "");
		g_string_append_len(text, identity->str, identity->len);
		g_string_append(text, rest);
	}
}
