/* What only a look at the whole launch tells: its findings, and the times of its steps. */
#include "analyzer/diagnose/diagnose.h"
#include "analyzer/series/source.h"

struct hindsight {
	const struct source_context *context;
	unsigned next_stretch;
	struct series *steps, *step_time;
	struct series *findings[];
};

static struct series *finding_series(const struct source_context *context,
				     const struct finding *finding)
{
	g_autoptr(Labels) labels = labels_new(false);

	labels_add(labels, "kind", "%s", finding->kind);
	labels_add(labels, "severity", "%s", severity_name(finding->severity));
	if (finding->rank >= 0)
		labels_add(labels, "rank", "%d", finding->rank);
	if (finding->peer >= 0)
		labels_add(labels, "peer", "%d", finding->peer);
	if (finding->host)
		labels_add(labels, "host", "%s", finding->host);
	if (finding->summary)
		labels_add(labels, "summary", "%s", finding->summary);
	return store_series(context->store, "ncclrec_finding", SERIES_MAX, labels);
}

static void report_findings(struct hindsight *source, const struct interval *interval)
{
	const GPtrArray *findings = source->context->diagnosis->findings;

	for (unsigned i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		int64_t until_ns = MAX(finding->until_ns, source->context->from_ns);

		if (finding->since_ns < interval->rows_before_ns &&
		    (!finding->until_ns || until_ns >= interval->start_ns))
			series_report(source->findings[i], 1);
	}
}

/* A stretch of steps gives its mean to every interval that it touches. */
static void report_steps(struct hindsight *source, const struct interval *interval)
{
	const GArray *stretches = source->context->diagnosis->steps->stretches;

	for (unsigned i = source->next_stretch; i < stretches->len; i++) {
		const struct step_stretch *stretch =
			&g_array_index(stretches, struct step_stretch, i);

		if (stretch->end_ns - stretch->total_ns >= interval->rows_before_ns)
			break;
		series_report_ratio(source->step_time, stretch->total_ns / 1e9, stretch->steps);
		if (stretch->end_ns < interval->rows_before_ns) {
			series_report(source->steps, stretch->steps);
			source->next_stretch = i + 1;
		}
	}
}

static void report(void *data, const struct interval *interval)
{
	struct hindsight *source = data;

	if (!source->context->diagnosis)
		return;
	report_findings(source, interval);
	/* All the steps would fall into the last interval, where a later replay has others. */
	if (!source->context->was_followed)
		report_steps(source, interval);
}

static void open_source(const struct source_context *context, struct visitor *visitor)
{
	unsigned count = context->diagnosis ? context->diagnosis->findings->len : 0;
	struct hindsight *source = g_malloc0(sizeof(*source) + count * sizeof(struct series *));
	g_autoptr(Labels) none = labels_new(false);

	source->context = context;
	source->steps = store_series(context->store, "ncclrec_steps_total", SERIES_COUNTER, none);
	source->step_time =
		store_series(context->store, "ncclrec_step_duration_seconds", SERIES_MEAN, none);
	for (unsigned i = 0; i < count; i++)
		source->findings[i] =
			finding_series(context, context->diagnosis->findings->pdata[i]);
	visitor->data = source;
}

const struct source own_diagnosis_source = { OWN_SERIES, open_source, report, g_free };
