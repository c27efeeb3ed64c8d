/*
 * Preloaded into a driver, stalls a part of the plugin.
 *   STALL=threads  its threads begin only when the driver's main thread first sleeps
 *   STALL=writes   its writes wait until then
 *   STALL=disk     no write of its own ever returns
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct start {
	void *(*body)(void *);
	void *argument;
};

static atomic_bool main_has_slept;

static bool stalls(const char *part)
{
	const char *chosen = getenv("STALL");

	return chosen && strcmp(chosen, part) == 0;
}

int nanosleep(const struct timespec *time, struct timespec *left)
{
	if (gettid() == getpid())
		main_has_slept = true;
	return syscall(SYS_nanosleep, time, left);
}

static void *start_late(void *data)
{
	struct start start = *(struct start *)data;

	free(data);
	while (stalls("threads") && !main_has_slept)
		usleep(1000);
	return start.body(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
		   void *argument)
{
	typeof(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
	struct start *start = malloc(sizeof(*start));

	*start = (struct start){ body, argument };
	return create(thread, attributes, start_late, start);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	while (fd > STDERR_FILENO && gettid() != getpid() &&
	       (stalls("disk") || (stalls("writes") && !main_has_slept)))
		usleep(1000);
	return syscall(SYS_write, fd, bytes, size);
}
