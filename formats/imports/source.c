#include "formats/imports/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe and UTF-16 are held in memory; other files are mapped. */
enum { MOST_COPIED_MIB = 256 };

bool source_refuse(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(g_quark_from_static_string("imports"), 0,
						    format, arguments));
	va_end(arguments);
	return false;
}

static GBytes *too_large(uint64_t most_mib, const char *how, GError **error)
{
	source_refuse(error, "larger than the limit of %" PRIu64 " MiB%s", most_mib, how);
	return NULL;
}

static GBytes *read_stream(int fd, uint64_t most_mib, GError **error)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint8_t piece[64 << 10];

	for (ssize_t size; (size = read(fd, piece, sizeof(piece))) != 0;) {
		if (size < 0) {
			source_refuse(error, "%s", g_strerror(errno));
			return NULL;
		}
		if (bytes->len + (uint64_t)size > most_mib << 20)
			return too_large(most_mib, "", error);
		g_byte_array_append(bytes, piece, size);
	}
	return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

static GBytes *read_file(int fd, uint64_t most_mib, GError **error)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		source_refuse(error, "%s", g_strerror(errno));
		return NULL;
	}
	if (!S_ISREG(status.st_mode))
		return read_stream(fd, MIN(most_mib, MOST_COPIED_MIB), error);
	if ((uint64_t)status.st_size > most_mib << 20)
		return too_large(most_mib, "", error);

	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);

	return file ? g_mapped_file_get_bytes(file) : NULL;
}

static bool begins_with(GBytes *bytes, const char *mark)
{
	return g_bytes_get_size(bytes) >= strlen(mark) &&
	       memcmp(g_bytes_get_data(bytes, NULL), mark, strlen(mark)) == 0;
}

/* As Windows PowerShell's > writes it. */
static GBytes *from_utf16(GBytes *bytes, GError **error)
{
	size_t size, converted;
	const char *start = g_bytes_get_data(bytes, &size);
	char *text;

	if (size > (size_t)MOST_COPIED_MIB << 20)
		return too_large(MOST_COPIED_MIB, " for UTF-16; save it as UTF-8", error);
	/* With `converted`, half a character at the end of a cut file is no error. */
	text = g_convert(start, (gssize)size, "UTF-8", "UTF-16", &converted, &size, NULL);
	if (!text)
		source_refuse(error, "begins like UTF-16, but is not valid at byte %zu", converted);
	return text ? g_bytes_new_take(text, size) : NULL;
}

static GBytes *as_utf8(GBytes *bytes, GError **error)
{
	size_t mark = begins_with(bytes, "\xef\xbb\xbf") ? 3 : 0;

	if (begins_with(bytes, "\xff\xfe") || begins_with(bytes, "\xfe\xff"))
		return from_utf16(bytes, error);
	return g_bytes_new_from_bytes(bytes, mark, g_bytes_get_size(bytes) - mark);
}

static bool is_usable(GBytes *bytes, GError **error)
{
	static const char *const archives[][2] = {
		{ "\x1f\x8b", "gzip" },
		{ "\x28\xb5\x2f\xfd", "zstd" },
		{ "\xfd\x37zXZ", "xz" },
		{ "PK\x03\x04", "zip" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(archives); i++)
		if (begins_with(bytes, archives[i][0]))
			return source_refuse(error, "compressed with %s; unpack it first",
					     archives[i][1]);
	return g_bytes_get_size(bytes) || source_refuse(error, "the file is empty");
}

GBytes *source_open(const char *path, uint64_t most_mib, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GBytes) saved = read_file(fd, most_mib, error);
	g_autoptr(GBytes) bytes = saved ? as_utf8(saved, error) : NULL;

	if (fd >= 0)
		close(fd);
	return bytes && is_usable(bytes, error) ? g_steal_pointer(&bytes) : NULL;
}
