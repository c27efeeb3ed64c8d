#include "recorder/sampler/claim.h"

#include <errno.h>
#include <glib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static bool is_taken(const char *name)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool taken;

	g_snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "ncclrec-%s", digest);
	/* Where a claim cannot be made, sampling twice beats not sampling: readers count it once.
	 */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return false;
	taken = errno == EADDRINUSE;
	close(fd);
	return taken;
}

bool claim_try(struct claim *claim, const char *launch, const char *thing)
{
	if (!claim->held) {
		g_autofree char *name = g_strconcat(launch, "\n", thing, NULL);

		claim->held = !is_taken(name);
	}
	return claim->held;
}
