#include "samples/host/writer_watch.h"

#include "samples/host/fail.h"
#include "samples/host/machine.h"
#include "samples/host/numbers.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_NS = 4 * MS };

int64_t flush_interval(void)
{
	const char *setting = getenv("NCCL_REC_FLUSH");
	int64_t interval = setting ? parse_duration(setting) : -1;

	return interval > 0 ? interval : SECOND;
}

static int64_t sum_over(const char *folder, int64_t (*measure)(int folder, const char *name))
{
	DIR *entries = opendir(folder);
	int64_t sum = 0;

	if (!entries)
		fail("%s: %m", folder);
	for (struct dirent *entry; (entry = readdir(entries));)
		if (entry->d_name[0] != '.')
			sum += measure(dirfd(entries), entry->d_name);
	closedir(entries);
	return sum;
}

static int64_t is_another_thread(int folder, const char *id)
{
	return strtol(id, NULL, 10) != gettid();
}

static int64_t is_another_awake(int folder, const char *id)
{
	char path[NAME_MAX + 8], text[128] = "";

	snprintf(path, sizeof(path), "%s/stat", id);

	int file = is_another_thread(folder, id) ? openat(folder, path, O_RDONLY | O_CLOEXEC) : -1;

	if (file < 0)
		return false;

	bool awake = read(file, text, sizeof(text) - 1) > 0 && !strstr(text, ") S ");

	close(file);
	return awake;
}

static bool pause_until(int64_t deadline)
{
	real_sleep(POLL_NS);
	return real_time(CLOCK_MONOTONIC) < deadline;
}

bool await_idle_writer(int64_t patience_ns)
{
	int64_t deadline = real_time(CLOCK_MONOTONIC) + patience_ns;
	uint64_t readings = machine_background_readings();

	if (!sum_over("/proc/self/task", is_another_thread))
		return true;
	/* Twice in a row, since one thread may wake another while we look. */
	for (int quiet = 0; quiet < 2;) {
		if (machine_background_readings() != readings &&
		    !sum_over("/proc/self/task", is_another_awake))
			quiet++;
		else if (pause_until(deadline))
			quiet = 0;
		else
			return false;
	}
	return true;
}

static int64_t size_if_trace(int folder, const char *descriptor)
{
	char path[PATH_MAX];
	struct stat file;
	ssize_t length = readlinkat(folder, descriptor, path, sizeof(path));

	if (length < 5 || memcmp(path + length - 5, ".nctr", 5) ||
	    fstatat(folder, descriptor, &file, 0))
		return 0;
	return file.st_size;
}

bool await_trace_growth(int64_t patience_ns)
{
	int64_t deadline = real_time(CLOCK_MONOTONIC) + patience_ns;
	int64_t size = sum_over("/proc/self/fd", size_if_trace);

	while (pause_until(deadline))
		if (sum_over("/proc/self/fd", size_if_trace) != size)
			return true;
	return false;
}
