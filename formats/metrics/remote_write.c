#include "formats/metrics/remote_write.h"

#include "formats/metrics/remote.pb-c.h"

#include <snappy-c.h>

/* Within what hosted stores take in one request. */
enum { MAX_SAMPLES = 10000, MAX_BYTES = 900 * 1000 };

const char *const remote_write_headers[] = {
	"Content-Encoding: snappy",
	"Content-Type: application/x-protobuf",
	"X-Prometheus-Remote-Write-Version: 0.1.0",
	NULL,
};

struct remote_write {
	GByteArray *packed; /* protobuf messages, one after another, read as one */
	size_t samples;
	GArray *labels, *points; /* for the series being packed */
	GPtrArray *parts;
};

RemoteWrite *remote_write_new(void)
{
	RemoteWrite *request = g_new0(RemoteWrite, 1);

	request->packed = g_byte_array_new();
	request->labels = g_array_new(FALSE, FALSE, sizeof(Remote__Label));
	request->points = g_array_new(FALSE, FALSE, sizeof(Remote__Sample));
	request->parts = g_ptr_array_new();
	return request;
}

void remote_write_free(RemoteWrite *request)
{
	if (!request)
		return;
	g_byte_array_unref(request->packed);
	g_array_unref(request->labels);
	g_array_unref(request->points);
	g_ptr_array_unref(request->parts);
	g_free(request);
}

/* Asking protobuf-c for the exact size would cost as much as packing. */
static size_t size_bound(const struct metric_series *series)
{
	enum { FIELD_HEADER = 6, SAMPLE = 22 };
	size_t size = FIELD_HEADER + series->sample_count * SAMPLE;

	for (size_t i = 0; i < series->label_count; i++)
		size += 3 * FIELD_HEADER + strlen(series->labels[i].name) +
			strlen(series->labels[i].value);
	return size;
}

static Remote__TimeSeries message_of(RemoteWrite *request, const struct metric_series *series)
{
	Remote__TimeSeries message = REMOTE__TIME_SERIES__INIT;

	g_array_set_size(request->labels, series->label_count);
	g_array_set_size(request->points, series->sample_count);
	g_ptr_array_set_size(request->parts, series->label_count + series->sample_count);
	message.n_labels = series->label_count;
	message.labels = (Remote__Label **)request->parts->pdata;
	message.n_samples = series->sample_count;
	message.samples = (Remote__Sample **)request->parts->pdata + series->label_count;

	for (size_t i = 0; i < series->label_count; i++) {
		Remote__Label *label = &g_array_index(request->labels, Remote__Label, i);

		*label = (Remote__Label)REMOTE__LABEL__INIT;
		label->name = (char *)series->labels[i].name;
		label->value = (char *)series->labels[i].value;
		message.labels[i] = label;
	}
	for (size_t i = 0; i < series->sample_count; i++) {
		Remote__Sample *point = &g_array_index(request->points, Remote__Sample, i);

		*point = (Remote__Sample)REMOTE__SAMPLE__INIT;
		memcpy(&point->value, &series->samples[i].value, sizeof(point->value));
		point->timestamp = series->samples[i].ms;
		message.samples[i] = point;
	}
	return message;
}

bool remote_write_add(RemoteWrite *request, const struct metric_series *series)
{
	size_t used = request->packed->len, bound = size_bound(series);

	if (used &&
	    (request->samples + series->sample_count > MAX_SAMPLES || used + bound > MAX_BYTES))
		return false;

	Remote__TimeSeries message = message_of(request, series), *only = &message;
	Remote__WriteRequest whole = REMOTE__WRITE_REQUEST__INIT;

	whole.n_timeseries = 1;
	whole.timeseries = &only;
	g_byte_array_set_size(request->packed, used + bound);
	used += remote__write_request__pack(&whole, request->packed->data + used);
	g_byte_array_set_size(request->packed, used);
	request->samples += series->sample_count;
	return true;
}

GBytes *remote_write_finish(RemoteWrite *request)
{
	size_t size = snappy_max_compressed_length(request->packed->len);
	char *body = g_malloc(size);

	snappy_compress((const char *)request->packed->data, request->packed->len, body, &size);
	g_byte_array_set_size(request->packed, 0);
	request->samples = 0;
	return g_bytes_new_take(body, size);
}
