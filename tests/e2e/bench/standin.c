/* Stands in for NCCL and the CUDA runtime under ncclrec-bench, through LD_PRELOAD. Memory is the
 * host's, and messages are files in STANDIN_MAIL. Like NCCL, it calls the profiler plugin. */
#include "samples/host/abi.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_RANKS = 8, MAX_CALLS = 256 };
enum kind { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, REDUCE, SEND, RECV, KINDS };

static const char *const names[] = { "AllReduce", "AllGather", "ReduceScatter", "Broadcast",
				     "Reduce",	  "Send",      "Recv" };

struct ncclComm {
	ncclUniqueId id;
	int rank, ranks;
	unsigned sent[MAX_RANKS], received[MAX_RANKS], seq[KINDS];
	void *context;
};

static struct call {
	enum kind kind;
	ncclComm_t comm;
	const char *input;
	char *output;
	size_t count;
	ncclDataType_t type;
	int peer;
	void *kernel;
} calls[MAX_CALLS];

static unsigned call_count;
static int device, mask;
static const struct profiler_interface *plugin;

static long setting(const char *name, long otherwise)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 10) : otherwise;
}

cudaError_t cudaGetDeviceCount(int *count)
{
	*count = setting("STANDIN_GPUS", 4);
	return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int number)
{
	device = number;
	return cudaSuccess;
}

cudaError_t cudaGetDevice(int *number)
{
	*number = device;
	return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int size, int number)
{
	snprintf(id, size, "0000:%02X:00.0", 16 + number);
	return cudaSuccess;
}

/* The higher a GPU's number, the less room it has. */
cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
	*total = 1 << 20;
	*available = (3 << 17) - device;
	return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
	*memory = malloc(size);
	return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
	free(memory);
	return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
	memcpy(to, from, size);
	return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t size, cudaStream_t stream)
{
	memset(memory, value, size);
	return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
	return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
	return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
	static unsigned queries;

	return queries++ % 2 ? cudaSuccess : cudaErrorNotReady;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error)
{
	*error = comm->seq[ALL_REDUCE] > setting("STANDIN_BREAK_AFTER", 1 << 30) ? ncclRemoteError
										 : ncclSuccess;
	return ncclSuccess;
}

/* As in NCCL, processes get the same id only through NCCL_COMM_ID. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
	if (getenv("NCCL_COMM_ID"))
		snprintf(id->internal, sizeof(id->internal), "%s", getenv("NCCL_COMM_ID"));
	else
		snprintf(id->internal, sizeof(id->internal), "%d", getpid());
	if (getenv("STANDIN_PRINT_ID"))
		fprintf(stderr, "id %s\n", id->internal);
	return ncclSuccess;
}

static void log_nothing(int level, unsigned long flags, const char *file, int line,
			const char *format, ...)
{
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank)
{
	const char *path = getenv("NCCL_PROFILER_PLUGIN");

	*comm = malloc(sizeof(**comm));
	**comm = (struct ncclComm){ id, rank, ranks };
	if (path && !plugin)
		plugin = dlsym(
			dlopen(strchr(path, '/') ? path : "libnccl-profiler-ncclrec.so", RTLD_NOW),
			"ncclProfiler_v5");
	if (plugin)
		plugin->init_v5(&(*comm)->context, 0xbe9c, &mask, NULL, 1, ranks, rank,
				log_nothing);
	return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
	if (plugin)
		plugin->finalize(comm->context);
	free(comm);
	return ncclSuccess;
}

static uint64_t gpu_clock(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void report_start(struct call *call)
{
	const char *type = call->type == ncclFloat ? "ncclFloat32" : "ncclInt8";
	struct descriptor task = { .type = call->kind >= SEND ? P2P : COLL,
				   .rank = call->comm->rank };
	uint64_t seq = call->comm->seq[call->kind]++;
	void *handle = NULL;

	if (!plugin)
		return;
	if (task.type == P2P)
		task.p2p = (typeof(task.p2p)){ names[call->kind], NULL,	      type,
					       call->count,	  call->peer, 1 };
	else
		task.coll = (typeof(task.coll)){
			seq,	       names[call->kind], .count = call->count, .datatype = type,
			.channels = 1, .algo = "RING",	  .proto = "SIMPLE"
		};
	plugin->start(call->comm->context, &handle, &task);
	plugin->stop(handle);
	if (mask & KERNEL_CH)
		plugin->start(call->comm->context, &call->kernel,
			      &(struct descriptor){ KERNEL_CH, handle, task.rank,
						    .kernel = { 0, gpu_clock() } });
}

static void report_end(const struct call *call)
{
	if (!call->kernel)
		return;
	plugin->state(call->kernel, KERNEL_STOP, &(struct state_argument){ gpu_clock() });
	plugin->stop(call->kernel);
}

static size_t bytes_of(const struct call *call)
{
	return call->count * (call->type == ncclFloat ? sizeof(float) : 1);
}

static void post(const struct call *call, int to, const char *data)
{
	char draft[4096], path[4096];
	ncclComm_t comm = call->comm;

	snprintf(draft, sizeof(draft), "%s/draft-%d", getenv("STANDIN_MAIL"), getpid());
	snprintf(path, sizeof(path), "%s/%s-%d-%d-%u", getenv("STANDIN_MAIL"), comm->id.internal,
		 comm->rank, to, comm->sent[to]++);
	FILE *file = fopen(draft, "w");

	if (!file || !fwrite(data, bytes_of(call), 1, file) || fclose(file) || rename(draft, path))
		abort();
}

static void collect(const struct call *call, int from, void *data)
{
	char path[4096];
	ncclComm_t comm = call->comm;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s-%d-%d-%u", getenv("STANDIN_MAIL"), comm->id.internal,
		 from, comm->rank, comm->received[from]++);
	while (!(file = fopen(path, "r")))
		usleep(200);
	if (!fread(data, bytes_of(call), 1, file) || fclose(file) || unlink(path))
		abort();
}

static void send_all(const struct call *call)
{
	for (int to = 0; to < call->comm->ranks; to++)
		if (call->kind < SEND || (call->kind == SEND && to == call->peer))
			post(call, to,
			     call->input +
				     (call->kind == REDUCE_SCATTER ? to * bytes_of(call) : 0));
}

static void receive_all(const struct call *call)
{
	float *part = malloc(bytes_of(call)), *sum = (float *)call->output;
	bool sums = call->kind == ALL_REDUCE || call->kind == REDUCE_SCATTER ||
		    (call->kind == REDUCE && call->comm->rank == call->peer);

	for (int from = 0; from < call->comm->ranks; from++) {
		if (call->kind == SEND || (call->kind == RECV && from != call->peer))
			continue;
		collect(call, from, part);
		for (size_t i = 0; sums && i < call->count; i++)
			sum[i] = (from ? sum[i] : 0) + part[i];
		if (call->kind == ALL_GATHER)
			memcpy(call->output + from * bytes_of(call), part, bytes_of(call));
		if (call->kind == RECV || (call->kind == BROADCAST && from == call->peer))
			memcpy(call->output, part, bytes_of(call));
	}
	if (call->comm->rank == setting("STANDIN_SPOIL_RANK", -1) && call->type == ncclFloat &&
	    call->kind != SEND)
		sum[call->count - 1] += 1;
	free(part);
}

ncclResult_t ncclGroupStart(void)
{
	return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
	for (unsigned i = 0; i < call_count; i++) {
		report_start(&calls[i]);
		send_all(&calls[i]);
	}
	for (unsigned i = 0; i < call_count; i++)
		receive_all(&calls[i]);
	for (unsigned i = 0; i < call_count; i++)
		report_end(&calls[i]);
	call_count = 0;
	return ncclSuccess;
}

static ncclResult_t queue(struct call call)
{
	calls[call_count++] = call;
	return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *in, void *out, size_t count, ncclDataType_t type,
			   ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
	return queue((struct call){ ALL_REDUCE, comm, in, out, count, type });
}

ncclResult_t ncclAllGather(const void *in, void *out, size_t count, ncclDataType_t type,
			   ncclComm_t comm, cudaStream_t stream)
{
	return queue((struct call){ ALL_GATHER, comm, in, out, count, type });
}

ncclResult_t ncclReduceScatter(const void *in, void *out, size_t count, ncclDataType_t type,
			       ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
	return queue((struct call){ REDUCE_SCATTER, comm, in, out, count, type });
}

ncclResult_t ncclBroadcast(const void *in, void *out, size_t count, ncclDataType_t type, int root,
			   ncclComm_t comm, cudaStream_t stream)
{
	return queue((struct call){ BROADCAST, comm, in, out, count, type, root });
}

ncclResult_t ncclReduce(const void *in, void *out, size_t count, ncclDataType_t type,
			ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
	return queue((struct call){ REDUCE, comm, in, out, count, type, root });
}

ncclResult_t ncclSend(const void *in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
		      cudaStream_t stream)
{
	return queue((struct call){ SEND, comm, in, NULL, count, type, peer });
}

ncclResult_t ncclRecv(void *out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
		      cudaStream_t stream)
{
	return queue((struct call){ RECV, comm, NULL, out, count, type, peer });
}
