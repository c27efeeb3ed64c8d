#include "analyzer/export/exports.h"
#include "analyzer/output/draft.h"
#include "analyzer/replay/shipment.h"
#include "formats/metrics/openmetrics.h"

struct output {
	const char *path;
	FILE *file;
};

static bool write_slice(void *data, struct metric_series *series, size_t count, GError **error)
{
	const struct output *output = data;
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		openmetrics_append(g_string_truncate(text, 0), &series[i]);
		if (fwrite(text->str, 1, text->len, output->file) != text->len)
			return fail_to_write(output->path, error);
	}
	return true;
}

static bool write_shipments(struct output *output, const GPtrArray *shipments, GError **error)
{
	for (unsigned i = 0; i < shipments->len; i++) {
		Shipment *shipment = shipments->pdata[i];
		g_autoptr(Producer) producer = producer_new(
			&shipment->options, &(struct series_sink){ output, write_slice });

		if (!shipment_finish(shipment, producer, error))
			return false;
	}
	return fputs(OPENMETRICS_END, output->file) >= 0 || fail_to_write(output->path, error);
}

bool export_openmetrics(const Scope *scope, const char *path, GError **error)
{
	const struct shipping shipping = { { .sets = { true, true }, .ldms = true, .gpu = true } };
	g_autoptr(GPtrArray) shipments = shipments_of(&shipping, scope, error);
	g_autoptr(Draft) draft = draft_new();
	struct output output = { path, shipments ? draft_open(draft, path, error) : NULL };

	return output.file && write_shipments(&output, shipments, error) &&
	       draft_commit(draft, error);
}
