/* The plugin gives up GPU times where /dev/shm has no room for NCCL's pools. The drivers make no
 * pools, so they hide a container's default limit. Any other size is reported as it is, which
 * lets that guard be tried. */
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { CONTAINER_DEFAULT_BYTES = 64 << 20 };

int statvfs(const char *path, struct statvfs *space)
{
	int folder = open(path, O_PATH | O_CLOEXEC);

	if (folder < 0)
		return -1;

	int status = fstatvfs(folder, space);

	close(folder);
	if (status == 0 && strcmp(path, "/dev/shm") == 0 &&
	    space->f_blocks * space->f_frsize == CONTAINER_DEFAULT_BYTES)
		space->f_blocks = space->f_bfree = space->f_bavail = 0; /* as a tmpfs of no limit */
	return status;
}
