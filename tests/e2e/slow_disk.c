/* Preloaded into ncclana, makes each read of a trace, and each write of one, take 40 ms. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void dawdle(int fd)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		usleep(40000);
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
	dawdle(fd);
	return syscall(SYS_pread64, fd, bytes, size, offset);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	dawdle(fd);
	return syscall(SYS_write, fd, bytes, size);
}
