#include "formats/ldms/reading.h"

#include <inttypes.h>
#include <string.h>

enum { SNIFFED_BYTES = 64 << 10 };

bool ldms_read(const char *path, GBytes *bytes, const char *sampler, ldms_visit *visit, void *data,
	       struct ldms_omissions *omissions, GError **error)
{
	static const char json_sign[] = "\"timestamp";
	g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(struct ldms_value));
	g_autofree char *stem = g_path_get_basename(path);
	struct reading reading = {
		.path = path,
		.record = { .sampler = sampler ? sampler : stem, .values = values },
		.visit = visit,
		.data = data,
		.omissions = omissions,
	};
	bool is_json;

	/* store_csv names a file after its schema, and adds the time when it rolls over. */
	*strchrnul(stem, '.') = '\0';
	reading.text = g_bytes_get_data(bytes, &reading.size);
	is_json = memmem(reading.text, MIN(reading.size, SNIFFED_BYTES), json_sign,
			 strlen(json_sign));
	if (!(is_json ? messages_read : csv_read)(&reading, error)) {
		g_prefix_error(error, "line %" PRIu64 ": ", reading.line);
		return false;
	}
	return reading.records ||
	       source_refuse(
		       error,
		       "no LDMS samples: expected store_csv's rows, Time first, or JSON messages");
}
