#include "analyzer/page/trends.h"

#include "analyzer/context/aligned_samples.h"
#include "analyzer/context/span.h"

static const struct subject {
	const char *title, *source, *metric;
	double scale;
	bool is_counter; /* shown as its rise in a second */
} subjects[] = {
	{ "GPU utilization, %", SOURCE_GPU, "sm_utilization_percent", 1 },
	{ "GPU power, W", SOURCE_GPU, "power_watts", 1 },
	{ "GPU clock, MHz", SOURCE_GPU, "sm_clock_mhz", 1 },
	{ "GPU temperature, °C", SOURCE_GPU, "temperature_celsius", 1 },
	{ "GPU memory in use, GiB", SOURCE_GPU, "memory_used_bytes", 0x1p-30 },
	{ "Host load average", "loadavg", "load1min", 1 },
	{ "Host memory available, GiB", "meminfo", "MemAvailable", 0x1p-20 },
	{ "Pages swapped out a second", "vmstat", "pswpout", 1, true },
	/* The port counts words of four bytes. */
	{ "Sent by an InfiniBand port, GB/s", SOURCE_INFINIBAND, "port_xmit_data", 4e-9, true },
	{ "Sent by an interface, MB/s", "procnetdev2", "tx_bytes", 1e-6, true },
};

enum { SUBJECTS = G_N_ELEMENTS(subjects) };

struct known_series {
	bool seen, is_suspect;
	unsigned subject; /* SUBJECTS for one that is not shown */
	int64_t last_ns;
	double last;
};

struct collector {
	struct trends *trends;
	const struct finding *suspect;
	GArray *series; /* struct known_series, by index */
};

static struct known_series *known_series(struct collector *collector,
					 const struct sample_series *series)
{
	const struct finding *suspect = collector->suspect;

	if (series->index >= collector->series->len)
		g_array_set_size(collector->series, series->index + 1);

	struct known_series *known =
		&g_array_index(collector->series, struct known_series, series->index);

	if (known->seen)
		return known;
	known->seen = true;
	while (known->subject < SUBJECTS &&
	       !(g_str_equal(series->source, subjects[known->subject].source) &&
		 g_str_equal(series->metric, subjects[known->subject].metric)))
		known->subject++;
	known->is_suspect = suspect && (g_str_equal(series->source, SOURCE_GPU)
						? g_strcmp0(series->device, suspect->gpu_uuid)
						: g_strcmp0(series->host, suspect->host)) == 0;
	return known;
}

static void add_value(struct trend_values *values, double value)
{
	values->min = values->count ? MIN(values->min, value) : value;
	values->max = MAX(values->max, value);
	values->sum += value;
	values->count++;
}

static bool take(void *data, const struct sample *sample, int64_t ns, GError **error)
{
	struct collector *collector = data;
	struct known_series *known = known_series(collector, sample->series), before = *known;
	double value = sample_value(sample);

	if (known->subject == SUBJECTS)
		return true;

	const struct subject *subject = &subjects[known->subject];
	struct trend *trend = &collector->trends->all[known->subject];
	unsigned column = period_column(&collector->trends->period, ns);

	known->last_ns = ns;
	known->last = value;
	if (subject->is_counter) {
		if (!before.last_ns || ns <= before.last_ns || value < before.last)
			return true;
		value = (value - before.last) * 1e9 / (ns - before.last_ns);
	}
	value *= subject->scale;
	add_value(&trend->all[column], value);
	if (known->is_suspect)
		add_value(&trend->suspect[column], value);
	trend->max = MAX(trend->max, value);
	trend->count++;
	return true;
}

struct trends *trends_read(const struct launch *launch, const struct sweep_range *range,
			   const struct clock_report *clocks, const struct finding *suspect,
			   GError **error)
{
	g_autofree struct trends *trends =
		g_malloc0(sizeof(*trends) + SUBJECTS * sizeof(*trends->all));
	g_autoptr(GArray) series = g_array_new(FALSE, TRUE, sizeof(struct known_series));
	struct collector collector = { trends, suspect, series };
	struct sweep_range span = context_aligned_span(launch, range, clocks);

	trends->period =
		(struct period){ span.from_ns, MAX(span.to_ns, span.from_ns + 1), TREND_COLUMNS };
	if (!aligned_samples_read(launch, range, clocks,
				  &(struct sample_reader){ &collector, take }, error))
		return NULL;
	for (unsigned s = 0; s < SUBJECTS; s++) {
		struct trend *trend = &trends->all[s];

		trend->title = subjects[s].title;
		trend->of_gpus = g_str_equal(subjects[s].source, SOURCE_GPU);
		if (subjects[s].is_counter ? trend->max > 0 : trend->count > 0)
			memmove(&trends->all[trends->count++], trend, sizeof(*trend));
	}
	return g_steal_pointer(&trends);
}
