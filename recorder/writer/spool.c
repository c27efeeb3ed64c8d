#include "recorder/writer/spool.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/shared.h"
#include "recorder/plugin/warning.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STALL (2 * SECOND)
#define POLL (MILLISECOND / 2)

enum { SPOOL_SIZE = 8 << 20, FINAL_ROOM = 8 << 10, PATH_SIZE = PATH_MAX + 256 };

/* Under a small file-size limit, the cap alone would allow millions. */
enum { MOST_SEGMENTS = 1000 };

static const struct settings *settings;
static pthread_mutex_t lock;
static pthread_cond_t filled;
static struct chunk *first, **last;
static uint64_t waiting_bytes, chunks_handled;

void spool_start(const struct settings *started)
{
	settings = started;
	pthread_mutex_init(&lock, NULL);
	pthread_cond_init(&filled, NULL);
	first = NULL;
	last = &first;
	waiting_bytes = 0;
}

static void lose(const struct chunk *chunk)
{
	ADD(chunk->file->lost_operations, chunk->operations);
	ADD(chunk->file->lost_events, chunk->events);
	ADD(chunk->file->lost_chunks, 1);
}

void spool_submit(struct chunk *chunk)
{
	while (settings->block && ACQUIRE(waiting_bytes) > SPOOL_SIZE)
		sleep_ns(POLL);
	if (ACQUIRE(waiting_bytes) > SPOOL_SIZE && !chunk->final) {
		warn_once("%s is too slow: records are being dropped", settings->folder);
		lose(chunk);
		free(chunk);
		return;
	}
	ADD(waiting_bytes, chunk->size);
	pthread_mutex_lock(&lock);
	chunk->next = NULL;
	*last = chunk;
	last = &chunk->next;
	pthread_cond_signal(&filled);
	pthread_mutex_unlock(&lock);
}

bool spool_is_crowded(void)
{
	return !settings->block && ACQUIRE(waiting_bytes) > SPOOL_SIZE / 4;
}

bool spool_wait(void)
{
	/* Kept between calls, so that one stall holds the job up only once. */
	static uint64_t handled_before;
	static int64_t stalled_ns;

	while (ACQUIRE(waiting_bytes)) {
		uint64_t handled = ACQUIRE(chunks_handled);

		stalled_ns = handled == handled_before ? stalled_ns + POLL : 0;
		handled_before = handled;
		if (stalled_ns > STALL && !settings->block)
			return false;
		sleep_ns(POLL);
	}
	return true;
}

static void segment_path(const struct trace_file *file, unsigned segment, char *path)
{
	snprintf(path, PATH_SIZE, "%s/%s.%04u.nctr", settings->folder, file->stem, segment);
}

static void make_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
}

static bool open_segment(struct trace_file *file, unsigned segment)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
	char path[PATH_SIZE];

	if (file->fd >= 0 && file->open_segment == segment)
		return true;
	if (file->fd >= 0)
		close(file->fd);
	segment_path(file, segment, path);
	file->fd = open(path, flags, 0666);
	if (file->fd < 0 && errno == ENOENT) {
		make_parents(path);
		file->fd = open(path, flags, 0666);
	}
	file->open_segment = segment;
	file->open_size = 0;
	return file->fd >= 0;
}

static void keep_size_cap(struct trace_file *file, const struct chunk *chunk)
{
	while (file->oldest_segment < chunk->segment &&
	       (file->total_size + chunk->size > settings->max_size ||
		chunk->segment - file->oldest_segment >= MOST_SEGMENTS)) {
		char path[PATH_SIZE];
		struct stat status;

		segment_path(file, file->oldest_segment++, path);
		if (stat(path, &status) == 0 && unlink(path) == 0)
			file->total_size -= least(status.st_size, file->total_size);
	}
}

/* Keeps room ahead of the data, so that a trace on a full disk can still say what it lost. */
static bool keep_final_room(const struct trace_file *file, const struct chunk *chunk)
{
	return chunk->final ||
	       fallocate(file->fd, FALLOC_FL_KEEP_SIZE, file->open_size,
			 chunk->size + FINAL_ROOM) == 0 ||
	       (errno != ENOSPC && errno != EDQUOT);
}

static bool write_chunk(const struct chunk *chunk)
{
	struct trace_file *file = chunk->file;

	keep_size_cap(file, chunk);
	if (!open_segment(file, chunk->segment) || !keep_final_room(file, chunk))
		return false;
	for (size_t done = 0; done < chunk->size;) {
		ssize_t written = write(file->fd, chunk->bytes + done, chunk->size - done);

		if (written <= 0) {
			int cause = errno;

			/* Part of a chunk would be counted both as kept and as lost. */
			if (done && ftruncate(file->fd, file->open_size) != 0)
				file->open_size += done;
			errno = cause;
			return false;
		}
		done += written;
	}
	file->open_size += chunk->size;
	file->total_size += chunk->size;
	return true;
}

static void remove_if_empty(struct trace_file *file)
{
	char path[PATH_SIZE];

	if (file->fd < 0 || file->open_size)
		return;
	segment_path(file, file->open_segment, path);
	close(file->fd);
	unlink(path);
	file->fd = -1;
}

void *spool_run(void *unused)
{
	for (;;) {
		struct chunk *chunk;

		pthread_mutex_lock(&lock);
		while (!first)
			pthread_cond_wait(&filled, &lock);
		chunk = first;
		first = chunk->next;
		if (!first)
			last = &first;
		pthread_mutex_unlock(&lock);

		if (!write_chunk(chunk)) {
			warn_once("cannot write in %s: %m; the job runs on", settings->folder);
			lose(chunk);
			remove_if_empty(chunk->file);
		}
		ADD(chunks_handled, 1);
		ADD(waiting_bytes, -chunk->size);
		free(chunk);
	}
	return NULL;
}
