#include "analyzer/replay/openmetrics_export.h"

#include "analyzer/replay/shipment.h"
#include "formats/metrics/openmetrics.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

struct output {
	const char *path;
	FILE *file;
};

static bool write_failed(const struct output *output, GError **error)
{
	return fail(error, "%s: %s", output->path, g_strerror(errno));
}

static bool write_slice(void *data, struct metric_series *series, size_t count, GError **error)
{
	const struct output *output = data;
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		openmetrics_append(g_string_truncate(text, 0), &series[i]);
		if (fwrite(text->str, 1, text->len, output->file) != text->len)
			return write_failed(output, error);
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
	return (fputs(OPENMETRICS_END, output->file) >= 0 && fflush(output->file) == 0) ||
	       write_failed(output, error);
}

bool export_openmetrics(Selection *selection, const char *path, GError **error)
{
	const struct shipping shipping = { { .sets = { true, true } } };
	g_autoptr(GPtrArray) shipments = shipments_of(&shipping, selection, error);
	g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
	struct output output = { path };

	if (!shipments)
		return false;

	int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);

	if (descriptor < 0 || !(output.file = fdopen(descriptor, "w")))
		return write_failed(&output, error);

	bool fine = write_shipments(&output, shipments, error);

	if (fclose(output.file) != 0 && fine)
		fine = write_failed(&output, error);
	if (fine && g_rename(draft, path) != 0)
		fine = write_failed(&output, error);
	if (!fine)
		g_unlink(draft);
	return fine;
}
