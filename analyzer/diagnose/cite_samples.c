/* Evidence from the samples taken while a fault lasted. */
#include "analyzer/context/gpus.h"
#include "analyzer/context/samples.h"
#include "analyzer/diagnose/cite_parts.h"
#include "analyzer/run/keys.h"
#include "analyzer/text/units.h"

#include <math.h>

/* A counter's step counts if it reaches into the fault's time, so the reading starts before that.
 * Sites run LDMS at up to a minute. */
#define SLOWEST_SAMPLING_NS (120 * SECOND_NS)
/* A cause comes a little before its effect, and the sampler's clock is not aligned. */
#define LEAD_NS (2 * SECOND_NS)

enum { MOST_CITED = 4, FEWEST_SWAPPED_PAGES = 256 };

static const double LEAST_THROTTLED_SHARE = 0.1, CLEARLY_LOWER_CLOCK = 0.95;

/* How far a counter rose during the fault. */
struct rise {
	const struct sample_series *series;
	double last, total;
	int64_t last_ns, first_rise_ns;
};

struct counters {
	const char *source, *device;
	const char *const *metrics;
	void (*cite)(const struct citing *citing, const struct rise *rise);
	double least;
};

static void add_step(struct rise *rise, const struct sample *sample,
		     const struct sweep_range *during)
{
	double value = sample_value(sample);

	if (rise->series && value > rise->last && sample->time_ns >= during->from_ns - LEAD_NS &&
	    rise->last_ns <= during->to_ns) {
		rise->total += value - rise->last;
		rise->first_rise_ns = rise->first_rise_ns ? rise->first_rise_ns : sample->time_ns;
	}
	rise->series = sample->series;
	rise->last = value;
	rise->last_ns = sample->time_ns;
}

static int largest_first(const void *left, const void *right)
{
	const struct rise *a = left, *b = right;

	return ORDER(b->total, a->total);
}

static bool cite_rises(const struct citing *citing, const struct counters *counters, GError **error)
{
	struct sample_filter filter = { citing->during.from_ns - SLOWEST_SAMPLING_NS,
					citing->during.to_ns + SLOWEST_SAMPLING_NS, citing->host,
					counters->source, counters->device };
	g_autoptr(Samples) samples = samples_open(citing->launch->contexts, &filter);
	g_autoptr(GArray) rises = g_array_new(FALSE, TRUE, sizeof(struct rise));

	for (const struct sample *sample; (sample = samples_next(samples, INT64_MAX));) {
		unsigned index = sample->series->index;

		if (!g_strv_contains(counters->metrics, sample->series->metric))
			continue;
		if (index >= rises->len)
			g_array_set_size(rises, index + 1);
		add_step(&g_array_index(rises, struct rise, index), sample, &citing->during);
	}
	g_array_sort(rises, largest_first);
	for (unsigned i = 0; i < MIN(rises->len, MOST_CITED); i++)
		if (g_array_index(rises, struct rise, i).total >= counters->least)
			counters->cite(citing, &g_array_index(rises, struct rise, i));
	return samples_check(samples, error);
}

static void cite_gpu_error(const struct citing *citing, const struct rise *rise)
{
	enum gpu_metric metric = gpu_metric_named(rise->series->metric);

	if (metric == GPU_LOST)
		finding_evidence(citing->finding, "NVML lost %s on %s at %s", rise->series->device,
				 citing->host, text_time(rise->first_rise_ns).text);
	else
		finding_evidence(citing->finding,
				 "%s on %s had %.0f new %s ECC error%s, first at %s",
				 rise->series->device, citing->host, rise->total,
				 metric == GPU_ECC_CORRECTED ? "corrected" : "uncorrected",
				 text_plural(rise->total), text_time(rise->first_rise_ns).text);
}

bool cite_gpu_errors(const struct citing *citing, GError **error)
{
	const char *metrics[] = { gpu_metrics[GPU_ECC_CORRECTED].name,
				  gpu_metrics[GPU_ECC_UNCORRECTED].name, gpu_metrics[GPU_LOST].name,
				  NULL };
	struct counters counters = { SOURCE_GPU, citing->finding->gpu_uuid, metrics, cite_gpu_error,
				     1 };

	return cite_rises(citing, &counters, error);
}

static void cite_swap(const struct citing *citing, const struct rise *rise)
{
	finding_evidence(citing->finding, "%s was swapping: %.0f pages %s, first seen at %s",
			 citing->host, rise->total,
			 g_str_equal(rise->series->metric, "pswpin") ? "in" : "out",
			 text_time(rise->first_rise_ns).text);
}

bool cite_swapping(const struct citing *citing, GError **error)
{
	static const char *const metrics[] = { "pswpin", "pswpout", NULL };
	static const struct counters counters = { "vmstat", NULL, metrics, cite_swap,
						  FEWEST_SWAPPED_PAGES };

	return cite_rises(citing, &counters, error);
}

static void cite_link_error(const struct citing *citing, const struct rise *rise)
{
	finding_evidence(citing->finding,
			 "%s on %s counted link errors: %s rose by %.0f, first seen at %s",
			 rise->series->device, citing->host, rise->series->metric, rise->total,
			 text_time(rise->first_rise_ns).text);
}

bool cite_link_errors(const struct citing *citing, GError **error)
{
	static const char *const metrics[] = {
		"symbol_error",
		"port_rcv_errors",
		"port_xmit_discards",
		"link_downed",
		"link_error_recovery",
		"packet_seq_err",
		"local_ack_timeout_err",
		"rx_errs",
		"tx_errs",
		"tx_carrier",
		NULL,
	};
	static const struct counters counters = { NULL, NULL, metrics, cite_link_error, 1 };

	return cite_rises(citing, &counters, error);
}

/* NaN if no other GPU's clock is known. */
static double others_clock(GPtrArray *gpus, const struct gpu_summary *culprit)
{
	double sum = 0, count = 0;

	for (unsigned i = 0; i < gpus->len; i++) {
		const struct gpu_summary *gpu = gpus->pdata[i];

		if (gpu != culprit && !isnan(gpu->metrics[GPU_SM_CLOCK].mean)) {
			sum += gpu->metrics[GPU_SM_CLOCK].mean;
			count++;
		}
	}
	return count ? sum / count : NAN;
}

static void cite_slow_gpu(struct finding *finding, const struct gpu_summary *gpu, double others_mhz)
{
	double mhz = gpu->metrics[GPU_SM_CLOCK].mean, hottest = gpu->metrics[GPU_TEMPERATURE].max;
	bool slower = mhz < CLEARLY_LOWER_CLOCK * others_mhz;
	double share = fmax(gpu->throttled_share, slower ? gpu->power_cap_share : 0);
	g_autofree char *reasons = throttle_reasons_text(gpu->throttle_reasons);
	g_autoptr(GString) line = g_string_new(NULL);

	if (share >= LEAST_THROTTLED_SHARE)
		g_string_printf(line, "was throttled for %.0f%% of that time: %s", 100 * share,
				reasons);
	else if (slower)
		g_string_assign(line, "ran at a low clock");
	else
		return;
	if (!isnan(mhz))
		g_string_append_printf(line, "; its SM clock averaged %.0f MHz", mhz);
	if (slower)
		g_string_append_printf(line, ", the host's other GPUs %.0f MHz", others_mhz);
	if (!isnan(hottest))
		g_string_append_printf(line, "; it reached %.0f C", hottest);
	finding_evidence(finding, "%s on %s %s", gpu->uuid, gpu->host, line->str);
}

bool cite_throttling(const struct citing *citing, GError **error)
{
	const char *uuid = citing->finding->gpu_uuid;
	g_autoptr(GPtrArray) gpus =
		gpus_summarize(citing->launch, &citing->during, citing->host, error);

	for (unsigned i = 0; gpus && i < gpus->len; i++) {
		const struct gpu_summary *gpu = gpus->pdata[i];

		/* Where the culprit's GPU is not known, a low clock may be an idle neighbour's. */
		if (!uuid || g_str_equal(uuid, gpu->uuid))
			cite_slow_gpu(citing->finding, gpu, uuid ? others_clock(gpus, gpu) : NAN);
	}
	return gpus;
}
