#include "analyzer/replay/shipment.h"

#include "analyzer/context/span.h"
#include "analyzer/diagnose/diagnose.h"

/* Options that give a launch other values, or other times, give it another name too: sums over one
 * run label then never count anything twice. */
static char *run_label(const struct shipping *shipping, const struct launch *launch,
		       const struct sweep_range *range, bool alone)
{
	GString *run = g_string_new(shipping->run ? shipping->run : launch->id);

	if (shipping->run) {
		if (!alone)
			g_string_append_printf(run, "/%s", launch->id);
		return g_string_free(run, FALSE);
	}
	if (range->from_ns > launch->start_ns)
		g_string_append_printf(run, "/from-%.10gs",
				       (range->from_ns - launch->start_ns) / 1e9);
	if (range->to_ns < launch->end_ns)
		g_string_append_printf(run, "/to-%.10gs", (range->to_ns - launch->start_ns) / 1e9);
	if (shipping->series.by_host)
		g_string_append(run, "/by-host");
	if (shipping->series.shift_ms)
		g_string_append_printf(run, "/shifted-%.3fs", shipping->series.shift_ms / 1e3);
	return g_string_free(run, FALSE);
}

static void take_times(Shipment *shipment)
{
	int64_t start_ns, end_ns;

	launch_span(shipment->launch, &shipment->range, &start_ns, &end_ns);
	if (series_has_telemetry(&shipment->options)) {
		struct sweep_range span = context_span(shipment->launch, &shipment->range);

		start_ns = span.from_ns;
		end_ns = span.to_ns;
	}
	shipment->start_ms = start_ns / NS_PER_MS + shipment->options.shift_ms;
	shipment->end_ms = end_ns / NS_PER_MS + shipment->options.shift_ms;
}

Shipment *shipment_new(const struct shipping *shipping, struct launch *launch,
		       const struct sweep_range *range, bool alone)
{
	Shipment *shipment = g_new0(Shipment, 1);
	g_autofree char *run = run_label(shipping, launch, range, alone);

	shipment->launch = launch;
	shipment->range = *range;
	shipment->launch_id = g_strdup(launch->id);
	shipment->labels = labels_copy(shipping->series.labels);
	labels_add(shipment->labels, "run", "%s", run);
	shipment->run = g_strdup(labels_value(shipment->labels, "run"));
	shipment->options = shipping->series;
	shipment->options.labels = shipment->labels;
	take_times(shipment);
	return shipment;
}

void shipment_free(void *data)
{
	Shipment *shipment = data;

	g_free(shipment->launch_id);
	g_free(shipment->run);
	labels_free(shipment->labels);
	g_clear_pointer(&shipment->diagnosis, diagnosis_free);
	ledger_free(shipment->ledger);
	g_free(shipment->link);
	g_free(shipment);
}

GPtrArray *shipments_of(const struct shipping *shipping, const Scope *scope, GError **error)
{
	g_autoptr(GPtrArray) shipments = g_ptr_array_new_with_free_func(shipment_free);

	for (unsigned i = scope->count; i-- > 0;) {
		struct launch *launch = scope->parts[i].launch;
		struct sweep_range range = scope->parts[i].range;
		int64_t start_ns, end_ns;

		if ((launch->ranks->len || series_has_telemetry(&shipping->series)) &&
		    launch_span(launch, &range, &start_ns, &end_ns))
			g_ptr_array_add(shipments,
					shipment_new(shipping, launch, &range, scope->count == 1));
	}
	if (shipments->len)
		return g_steal_pointer(&shipments);
	fail(error, "%s",
	     scope->count && scope->is_cut
		     ? "no recorded job ran between --from and --to"
		     : "the run holds no NCCL job, and no samples of the chosen --set");
	return NULL;
}

bool shipment_finish(Shipment *shipment, Producer *producer, GError **error)
{
	take_times(shipment);
	if (shipment->options.sets[OWN_SERIES] && shipment->launch->ranks->len &&
	    !shipment->diagnosis &&
	    !(shipment->diagnosis = diagnose(shipment->launch, &shipment->range, error)))
		return false;

	bool fine = producer_finish(producer, shipment->launch, &shipment->range,
				    shipment->diagnosis, error);

	shipment->series = producer_series(producer);
	shipment->samples = producer_samples(producer);
	return fine;
}
