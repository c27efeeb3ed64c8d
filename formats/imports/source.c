#include "formats/imports/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool source_refuse(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(g_quark_from_static_string("imports"), 0,
						    format, arguments));
	va_end(arguments);
	return false;
}

static GMappedFile *map_file(int fd, uint64_t most_mib, GError **error)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		source_refuse(error, "%s", g_strerror(errno));
	else if (!S_ISREG(status.st_mode))
		source_refuse(error, "not a regular file");
	else if (status.st_size == 0)
		source_refuse(error, "the file is empty");
	else if ((uint64_t)status.st_size > most_mib << 20)
		source_refuse(error, "larger than the limit of %" PRIu64 " MiB", most_mib);
	else
		return g_mapped_file_new_from_fd(fd, FALSE, error);
	return NULL;
}

GBytes *source_open(const char *path, uint64_t most_mib, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	g_autoptr(GMappedFile) file = map_file(fd, most_mib, error);

	if (fd >= 0)
		close(fd);
	if (!file)
		return NULL;

	g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
	size_t size;
	const char *start = g_bytes_get_data(bytes, &size);
	size_t mark = size >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

	if (size >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0))
		source_refuse(error, "saved as UTF-16; save it as UTF-8");
	else if (size == mark)
		source_refuse(error, "the file is empty");
	else
		return g_bytes_new_from_bytes(bytes, mark, size - mark);
	return NULL;
}

bool source_number(const json_t *object, const char *key, int64_t least, int64_t most,
		   int64_t *number, GError **error)
{
	const json_t *value = json_object_get(object, key);
	double real = json_real_value(value);
	bool whole = true;

	if (!value)
		return source_refuse(error, "%s is missing", key);
	if (json_is_integer(value))
		*number = json_integer_value(value);
	else if (json_is_real(value) && fabs(real) < 0x1p63 && real == trunc(real))
		*number = (int64_t)real;
	else
		whole = g_ascii_string_to_signed(source_text(object, key), 10, INT64_MIN, INT64_MAX,
						 number, NULL);
	return (whole && *number >= least && *number <= most) ||
	       source_refuse(error, "%s is not a whole number from %" PRId64 " to %" PRId64, key,
			     least, most);
}

const char *source_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}
