/* Lets one of a node's recorders at a time sample a thing. A claim is a name among the kernel's
 * abstract sockets: it needs no file, takes no connection, and ends with its process. */
#ifndef SAMPLER_CLAIM_H
#define SAMPLER_CLAIM_H

#include <stdbool.h>

/* Starts zeroed. */
struct claim {
	bool held;
};

/* Whether this process holds `thing` among those of the same `launch`, now or from now on. */
bool claim_try(struct claim *claim, const char *launch, const char *thing);

#endif
