/* Preloaded into ncclana: once a file has been opened, FILE.then takes its place. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A stretch of each file is as on NFS once another host has removed it. */
ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
	const char *stale_at = getenv("STALE_AT");

	if (!stale_at || offset < atol(stale_at) || offset > 2 * atol(stale_at))
		return syscall(SYS_pread64, fd, bytes, size, offset);
	errno = ESTALE;
	return -1;
}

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
