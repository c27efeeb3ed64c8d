#include "recorder/bench/functions.h"

static void all_reduce(const struct gpu *gpu, size_t count)
{
	NCCL(ncclAllReduce(gpu->input, gpu->output, count, ncclFloat, ncclSum, gpu->comm,
			   gpu->stream));
}

static void all_gather(const struct gpu *gpu, size_t count)
{
	NCCL(ncclAllGather(gpu->input, gpu->output, count, ncclFloat, gpu->comm, gpu->stream));
}

static void reduce_scatter(const struct gpu *gpu, size_t count)
{
	NCCL(ncclReduceScatter(gpu->input, gpu->output, count, ncclFloat, ncclSum, gpu->comm,
			       gpu->stream));
}

static void broadcast(const struct gpu *gpu, size_t count)
{
	NCCL(ncclBroadcast(gpu->input, gpu->output, count, ncclFloat, 0, gpu->comm, gpu->stream));
}

static void reduce(const struct gpu *gpu, size_t count)
{
	NCCL(ncclReduce(gpu->input, gpu->output, count, ncclFloat, ncclSum, 0, gpu->comm,
			gpu->stream));
}

static void swap(const struct gpu *gpu, size_t offset, size_t count, int to, int from)
{
	NCCL(ncclSend(gpu->input + offset, count, ncclFloat, to, gpu->comm, gpu->stream));
	NCCL(ncclRecv(gpu->output + offset, count, ncclFloat, from, gpu->comm, gpu->stream));
}

static void all_to_all(const struct gpu *gpu, size_t count)
{
	for (int peer = 0; peer < gpu->ranks; peer++)
		swap(gpu, peer * count, count, peer, peer);
}

static void send_receive(const struct gpu *gpu, size_t count)
{
	swap(gpu, 0, count, (gpu->rank + 1) % gpu->ranks,
	     (gpu->rank + gpu->ranks - 1) % gpu->ranks);
}

const struct function functions[FUNCTION_COUNT] = {
	{ "all_reduce", NT_ALL_REDUCE, all_reduce, SUM_OF_ALL },
	{ "all_gather", NT_ALL_GATHER, all_gather, EACH_RANK_IN_TURN },
	{ "reduce_scatter", NT_REDUCE_SCATTER, reduce_scatter, SUM_OF_ALL, .scatters = true },
	{ "broadcast", NT_BROADCAST, broadcast, ROOT },
	{ "reduce", NT_REDUCE, reduce, SUM_OF_ALL, .only_root_receives = true },
	{ "sendrecv", NT_SEND, send_receive, PREVIOUS_RANK },
	/* Last, because its sends to self can end the recording of GPU times. */
	{ "alltoall", NT_ALL_TO_ALL, all_to_all, EACH_RANK_IN_TURN, .scatters = true },
};
