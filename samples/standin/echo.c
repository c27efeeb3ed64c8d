/*
 * A plugin that prints its callbacks as a transcript, to show what the drivers do. ECHO_MASK is the
 * mask that it asks for. Through v3 it prints each event's type, parent and communicator only.
 */
#include "samples/host/abi.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_IDS = 1 << 30 };

static _Atomic uintptr_t contexts, handles;

static __attribute__((format(printf, 1, 2))) int say(const char *format, ...)
{
	char text[512];
	struct timespec now;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	clock_gettime(CLOCK_MONOTONIC, &now);
	dprintf(1, "%lld %s\n", now.tv_sec * 1000000000LL + now.tv_nsec, text);
	return 0;
}

static long id(const void *pointer)
{
	return (uintptr_t)pointer < MOST_IDS ? (long)pointer : -1;
}

static long context_id(const void *context)
{
	return id(context) < 0 ? -1 : id(context) - 1;
}

static int init_v2(void **context, int *mask)
{
	const char *wanted = getenv("ECHO_MASK");

	*mask = wanted ? strtol(wanted, NULL, 0) : 2 * CE_BATCH - 1;
	*context = (void *)++contexts;
	return 0;
}

static int init_v5(void **context, uint64_t comm, int *mask, const char *name, int nodes, int ranks,
		   int rank, nccl_logger *logger)
{
	init_v2(context, mask);
	return say("init %ld 0x%016" PRIx64 " %s %d %d %d 0", context_id(*context), comm,
		   name ? name : "-", nodes, ranks, rank);
}

static int init_v4(void **context, int *mask, const char *name, uint64_t comm, int nodes, int ranks,
		   int rank, nccl_logger *logger)
{
	return init_v5(context, comm, mask, name, nodes, ranks, rank, logger);
}

static int start(void *context, void **handle, void *descriptor)
{
	const struct descriptor *d = descriptor;
	char fields[256] = "";

#define FIELDS(...) snprintf(fields, sizeof(fields), __VA_ARGS__)
	if (d->type == COLL_API)
		FIELDS(" %s %zu %s %d", d->coll_api.func, d->coll_api.count, d->coll_api.datatype,
		       d->coll_api.root);
	else if (d->type == P2P_API)
		FIELDS(" %s %zu %s", d->p2p_api.func, d->p2p_api.count, d->p2p_api.datatype);
	else if (d->type == COLL)
		FIELDS(" %" PRIu64 " %s %zu %s %d %d %s %s %ld", d->coll.seq, d->coll.func,
		       d->coll.count, d->coll.datatype, d->coll.root, d->coll.channels,
		       d->coll.algo, d->coll.proto, id(d->coll.group));
	else if (d->type == P2P)
		FIELDS(" %s %zu %s %d %d %ld", d->p2p.func, d->p2p.count, d->p2p.datatype,
		       d->p2p.peer, d->p2p.channels, id(d->p2p.group));
	else if (d->type == PROXY_OP)
		FIELDS(" %d %d %d %d %d", d->proxy_op.channel, d->proxy_op.peer, d->proxy_op.steps,
		       d->proxy_op.chunk, d->proxy_op.is_send);
	else if (d->type == PROXY_STEP)
		FIELDS(" %d", d->step);
	else if (d->type == KERNEL_CH)
		FIELDS(" %d %" PRIu64, d->kernel.channel, d->kernel.gpu_ns);
	else if (d->type == CE_COLL)
		FIELDS(" %" PRIu64 " %s %zu %s %d", d->ce_coll.seq, d->ce_coll.func,
		       d->ce_coll.count, d->ce_coll.datatype, d->ce_coll.root);
	*handle = (void *)++handles;
	return say("start %ld %ld %ld %" PRIu64 " %d%s", context_id(context), id(*handle),
		   id(d->parent), d->type, d->rank, fields);
}

static int start_v4(void *context, void **handle, void *descriptor)
{
	struct descriptor widened = *(struct descriptor *)descriptor;

	widened.type &= UINT8_MAX;
	return start(context, handle, &widened);
}

static int start_v2(void *context, void **handle, void *descriptor)
{
	const struct early_descriptor *d = descriptor;

	*handle = (void *)++handles;
	return say("start %ld %ld %ld %d %d 0x%016" PRIx64, context_id(context), id(*handle),
		   id(d->parent), d->type, d->rank, d->type & (COLL | P2P) ? d->coll.comm_id : 0);
}

static int stop(void *handle)
{
	return say("stop %ld", id(handle));
}

static int state(void *handle, int which, struct state_argument *argument)
{
	return say("state %ld %d %" PRIu64, id(handle), which, argument ? argument->value : 0);
}

static int finalize(void *context)
{
	return say("finalize %ld", context_id(context));
}

const struct profiler_interface
	ncclProfiler_v2 = { "echo", { .init_v2 = init_v2 }, start_v2, stop, state, finalize },
	ncclProfiler_v3 = { "echo", { .init_v2 = init_v2 }, start_v2, stop, state, finalize },
	ncclProfiler_v4 = { "echo", { .init_v4 = init_v4 }, start_v4, stop, state, finalize },
	ncclProfiler_v5 = { "echo", { .init_v5 = init_v5 }, start, stop, state, finalize },
	ncclProfiler_v6 = { "echo", { .init_v5 = init_v5 }, start, stop, state, finalize };
