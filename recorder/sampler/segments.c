#include "recorder/sampler/segments.h"

#include <fcntl.h>
#include <unistd.h>

enum { SEGMENTS = 8 };

static char *path_of(const char *stem, unsigned number)
{
	return g_strdup_printf("%s.%04u.nctr", stem, number);
}

static bool begin(struct segments *segments, const char *stem, unsigned number)
{
	g_autofree char *path = path_of(stem, number);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return false;
	if (segments->output)
		close(segments->fd);
	nt_output_free(segments->output);
	g_free(segments->path);
	segments->number = number;
	segments->path = g_steal_pointer(&path);
	segments->fd = fd;
	segments->output = nt_output_new(fd);
	if (!segments->output)
		g_error("out of memory");
	return true;
}

bool segments_open(struct segments *segments, const char *stem, uint64_t max_size)
{
	*segments = (struct segments){ .max_size = max_size };
	if (!begin(segments, stem, 0))
		return false;
	segments->stem = g_strdup(stem);
	segments->closed_sizes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	return true;
}

/* Leaves room for a new segment as large as the last, which always stays. */
static void delete_oldest(struct segments *segments)
{
	GArray *sizes = segments->closed_sizes;
	uint64_t total = g_array_index(sizes, uint64_t, sizes->len - 1);

	for (unsigned i = 0; i < sizes->len; i++)
		total += g_array_index(sizes, uint64_t, i);
	while (total > segments->max_size && sizes->len > 1) {
		g_autofree char *path = path_of(segments->stem, segments->number - sizes->len);

		unlink(path);
		total -= g_array_index(sizes, uint64_t, 0);
		g_array_remove_index(sizes, 0);
	}
}

/* Where no file can be made, the full one goes on. */
bool segments_rotate(struct segments *segments)
{
	uint64_t size = lseek(segments->fd, 0, SEEK_CUR);

	if (size < segments->max_size / SEGMENTS ||
	    !begin(segments, segments->stem, segments->number + 1))
		return false;
	g_array_append_val(segments->closed_sizes, size);
	delete_oldest(segments);
	return true;
}
