/* Preloaded into ncclana: once a file has been opened, FILE.then takes its place. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

int open64(const char *path, int flags, ...)
{
	char successor[PATH_MAX];
	va_list more;
	int fd;

	va_start(more, flags);
	fd = openat64(AT_FDCWD, path, flags, flags & O_CREAT ? va_arg(more, int) : 0);
	va_end(more);
	snprintf(successor, sizeof(successor), "%s.then", path);
	if (fd >= 0)
		rename(successor, path);
	return fd;
}
