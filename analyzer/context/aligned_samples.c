#include "analyzer/context/aligned_samples.h"

#include "analyzer/context/span.h"

bool aligned_samples_read(const struct launch *launch, const struct sweep_range *range,
			  const struct clock_report *clocks, const struct sample_reader *reader,
			  GError **error)
{
	g_autoptr(GHashTable) clock_of = g_hash_table_new(g_str_hash, g_str_equal);
	struct sweep_range span = context_span(launch, NULL);
	g_autoptr(Samples) samples = samples_open(
		launch->contexts,
		&(struct sample_filter){ span.from_ns, span.to_ns, .progress = range->progress });

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		g_hash_table_insert(clock_of, (char *)rank->host,
				    (void *)&clocks[rank->clock_index]);
	}
	for (const struct sample *sample; (sample = samples_next(samples, INT64_MAX));) {
		const struct clock_report *clock =
			g_hash_table_lookup(clock_of, sample->series->host);
		int64_t ns = clock ? clock_report_align(clock, sample->time_ns) : sample->time_ns;

		if (ns >= range->from_ns && ns <= range->to_ns &&
		    !reader->take(reader->data, sample, ns, error))
			return false;
	}
	return samples_check(samples, error) &&
	       (!reader->finish || reader->finish(reader->data, error));
}
