#include "samples/host/machine.h"

#include "samples/host/fail.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *host_name;
static bool simulated;
static int64_t wall_offset;
/* Relaxed throughout, so that reading the clock hides no race from ThreadSanitizer. */
static _Atomic int64_t latest_time;
static _Thread_local int64_t thread_time;

void machine_set_name(const char *name)
{
	host_name = name;
}

int gethostname(char *name, size_t size)
{
	struct utsname system;

	if (!host_name && uname(&system))
		return -1;
	snprintf(name, size, "%s", host_name ? host_name : system.nodename);
	return 0;
}

void machine_simulate_time(int64_t wall_offset_ns)
{
	simulated = true;
	wall_offset = wall_offset_ns;
	setenv("NCCL_REC_CLOCK", "system", 1);
}

int64_t machine_time(void)
{
	return atomic_load_explicit(&latest_time, memory_order_relaxed);
}

void machine_set_time(int64_t ns)
{
	int64_t latest = machine_time();

	thread_time = ns;
	while (latest < ns &&
	       !atomic_compare_exchange_weak_explicit(&latest_time, &latest, ns,
						      memory_order_relaxed, memory_order_relaxed))
		;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int64_t ns = thread_time ? thread_time : machine_time();

	if (!simulated || clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID ||
	    clock == CLOCK_THREAD_CPUTIME_ID)
		return syscall(SYS_clock_gettime, clock, time);
	if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI)
		ns += wall_offset;
	time->tv_sec = ns / SECOND;
	time->tv_nsec = ns % SECOND;
	return 0;
}

int64_t real_time(clockid_t clock)
{
	struct timespec time = { 0 };

	syscall(SYS_clock_gettime, clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

void real_sleep(int64_t ns)
{
	struct timespec left = { ns / SECOND, ns % SECOND };

	while (ns > 0 && nanosleep(&left, &left) && errno == EINTR)
		;
}

int64_t flush_interval(void)
{
	const char *setting = getenv("NCCL_REC_FLUSH");
	int64_t interval = setting ? parse_duration(setting) : -1;

	return interval > 0 ? interval : SECOND;
}

int64_t trace_size(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	int64_t size = 0;

	if (!descriptors)
		return 0;
	for (struct dirent *entry; (entry = readdir(descriptors));) {
		char path[PATH_MAX];
		struct stat file;
		ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof(path));

		if (length > 5 && !memcmp(path + length - 5, ".nctr", 5) &&
		    !fstatat(dirfd(descriptors), entry->d_name, &file, 0))
			size += file.st_size;
	}
	closedir(descriptors);
	return size;
}

bool await_trace_growth(int64_t size, int64_t patience_ns)
{
	int64_t deadline = real_time(CLOCK_MONOTONIC) + patience_ns;

	while (trace_size() == size) {
		if (real_time(CLOCK_MONOTONIC) > deadline)
			return false;
		real_sleep(MS);
	}
	return true;
}
