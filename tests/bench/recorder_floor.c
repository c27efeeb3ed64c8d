/* The least that any plugin can cost: it asks for what `timed` needs, and keeps nothing. */
#include "samples/host/abi.h"

enum { FOLLOWED = COLL | P2P | KERNEL_CH | PROXY_OP | PROXY_STEP };

static int init(void **context, uint64_t id, int *mask, const char *name, int nodes, int ranks,
		int rank, nccl_logger *logger)
{
	static char anything;

	*context = &anything;
	*mask = FOLLOWED;
	return 0;
}

/* NCCL makes no further calls about an event whose handle is NULL. */
static int start(void *context, void **handle, void *descriptor)
{
	*handle = ((struct descriptor *)descriptor)->type & FOLLOWED ? context : NULL;
	return 0;
}

static int ignore(void *handle)
{
	return 0;
}

static int ignore_state(void *handle, int state, struct state_argument *argument)
{
	return 0;
}

const struct profiler_interface ncclProfiler_v5 = {
	"floor", { .init_v5 = init }, start, ignore, ignore_state, ignore,
};
