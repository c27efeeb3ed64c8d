/*
 * One rank of a small real NCCL job, for scripts/gpu-smoke. It writes each operation that finished
 * to FOLDER/rankN.jsonl. With no arguments it prints the number of GPUs and NCCL's version.
 */
#include <cuda_runtime_api.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RANKS = 8, CAPACITY = 16 << 20, COUNT = 1 << 16, PATIENCE_S = 3 };

#define CUDA(call) require_cuda(call, #call)
#define NCCL(call) require_nccl(call, #call)

static int rank, ranks;
static ncclComm_t comm;
static cudaStream_t stream;
static float *input, *output;
static FILE *journal;

static _Noreturn void fail(const char *what, const char *why)
{
	fprintf(stderr, "rank %d: %s: %s\n", rank, what, why);
	exit(2);
}

static void require_cuda(cudaError_t result, const char *call)
{
	if (result != cudaSuccess)
		fail(call, cudaGetErrorString(result));
}

static void require_nccl(ncclResult_t result, const char *call)
{
	if (result != ncclSuccess)
		fail(call, ncclGetErrorString(result));
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec * 1e-9;
}

static void note(const char *func, size_t floats)
{
	fprintf(journal, "{\"func\": \"%s\", \"bytes\": %zu}\n", func, floats * sizeof(float));
}

static void enqueue_all_reduce(size_t count)
{
	NCCL(ncclAllReduce(input, output, count, ncclFloat, ncclSum, comm, stream));
}

/* The pause tells an earlier operation's GPU times from the next one's own. */
static void settle(void)
{
	CUDA(cudaStreamSynchronize(stream));
	usleep(2000);
}

static void all_reduce(size_t count)
{
	enqueue_all_reduce(count);
	settle();
	note("AllReduce", count);
}

/* Only inside a group. */
static void exchange(int to, int from)
{
	NCCL(ncclSend(input + (size_t)to * COUNT, COUNT, ncclFloat, to, comm, stream));
	NCCL(ncclRecv(output + (size_t)from * COUNT, COUNT, ncclFloat, from, comm, stream));
	fprintf(journal, "{\"to\": %d, \"bytes\": %zu}\n", to, COUNT * sizeof(float));
}

static void basic(void)
{
	for (size_t count = 2; count <= 4 * COUNT; count *= 16) {
		all_reduce(count);
		NCCL(ncclAllGather(input, output, count, ncclFloat, comm, stream));
		note("AllGather", count * ranks);
		NCCL(ncclReduceScatter(input, output, count, ncclFloat, ncclSum, comm, stream));
		note("ReduceScatter", count * ranks);
		NCCL(ncclReduce(input, output, count, ncclFloat, ncclSum, 0, comm, stream));
		note("Reduce", count);
		NCCL(ncclBroadcast(input, output, count, ncclFloat, 0, comm, stream));
		note("Broadcast", count);
		NCCL(ncclGroupStart());
		exchange((rank + 1) % ranks, (rank + ranks - 1) % ranks);
		NCCL(ncclGroupEnd());
		settle();
	}
}

static void all_to_all(void)
{
	all_reduce(16 * COUNT);
	for (int step = 0; step < 10; step++) {
		NCCL(ncclGroupStart());
		for (int peer = 0; peer < ranks; peer++)
			exchange(peer, peer);
		NCCL(ncclGroupEnd());
		settle();
		all_reduce(16 * COUNT);
	}
}

static void broadcasts(void)
{
	all_reduce(COUNT);
	NCCL(ncclGroupStart());
	for (int root = 0; root < ranks; root++) {
		NCCL(ncclBroadcast(input, output + (size_t)root * COUNT, COUNT, ncclFloat, root,
				   comm, stream));
		note("Broadcast", COUNT);
	}
	NCCL(ncclGroupEnd());
	settle();
	for (int step = 0; step < 5; step++)
		all_reduce(COUNT);
}

static void graph_and_plain_calls(void)
{
	cudaGraph_t graph;
	cudaGraphExec_t replay;

	all_reduce(COUNT);
	CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
	enqueue_all_reduce(COUNT);
	CUDA(cudaStreamEndCapture(stream, &graph));
	CUDA(cudaGraphInstantiateWithFlags(&replay, graph, 0));
	for (int step = 0; step < 6; step++) {
		CUDA(cudaGraphLaunch(replay, stream));
		settle();
		note("AllReduce", COUNT);
		if (step == 2)
			all_reduce(COUNT);
	}
	CUDA(cudaGraphExecDestroy(replay));
	CUDA(cudaGraphDestroy(graph));
}

static void grouped(void)
{
	NCCL(ncclGroupStart());
	for (size_t i = 0; i < 4; i++) {
		NCCL(ncclAllReduce(input, output + i * COUNT, 256, ncclFloat, ncclSum, comm,
				   stream));
		note("AllReduce", 256);
	}
	NCCL(ncclGroupEnd());
	settle();
}

static void wait_and_abort(void)
{
	sleep(PATIENCE_S);
	fprintf(journal, "{\"hung\": %s}\n",
		cudaStreamQuery(stream) == cudaSuccess ? "false" : "true");
	NCCL(ncclCommAbort(comm));
	comm = NULL;
}

static void last_rank_stays_away(void)
{
	all_reduce(COUNT);
	if (rank != ranks - 1)
		enqueue_all_reduce(COUNT);
	wait_and_abort();
}

static void last_rank_passes_more(void)
{
	all_reduce(COUNT);
	enqueue_all_reduce(rank == ranks - 1 ? 64 * COUNT : COUNT);
	wait_and_abort();
}

static void timing(void)
{
	enum { WARM_UP = 20, REPEATS = 200 };

	for (size_t bytes = 128 << 10; bytes <= 4 << 20; bytes *= bytes < 1 << 20 ? 8 : 4) {
		for (int i = 0; i < WARM_UP; i++)
			enqueue_all_reduce(bytes / sizeof(float));
		settle();

		double began = seconds();

		for (int i = 0; i < REPEATS; i++)
			enqueue_all_reduce(bytes / sizeof(float));
		CUDA(cudaStreamSynchronize(stream));
		fprintf(journal, "{\"size\": %zu, \"us\": %.3f}\n", bytes,
			(seconds() - began) * 1e6 / REPEATS);
	}
}

static const struct scenario {
	const char *name;
	void (*run)(void);
} scenarios[] = {
	{ "basic", basic },
	{ "alltoall", all_to_all },
	{ "broadcasts", broadcasts },
	{ "graph", graph_and_plain_calls },
	{ "grouped", grouped },
	{ "abort", last_rank_stays_away },
	{ "mismatch", last_rank_passes_more },
	{ "timing", timing },
	{ 0 },
};

/* Rank 0 passes it through a file; the script's time limit ends a wait in vain. */
static ncclUniqueId share_id(void)
{
	ncclUniqueId id;
	FILE *file;

	if (rank == 0) {
		NCCL(ncclGetUniqueId(&id));
		file = fopen("id.new", "we");
		if (!file || fwrite(&id, sizeof(id), 1, file) != 1 || fclose(file) ||
		    rename("id.new", "id"))
			fail("id", "cannot write");
		return id;
	}
	while (!(file = fopen("id", "re")))
		usleep(10000);
	if (fread(&id, sizeof(id), 1, file) != 1)
		fail("id", "cannot read");
	fclose(file);
	return id;
}

static void set_up(const char *folder, int gpus)
{
	char name[32];

	snprintf(name, sizeof(name), "rank%d.jsonl", rank);
	if (chdir(folder) || !(journal = fopen(name, "we")))
		fail(folder, "cannot write there");
	setlinebuf(journal);
	CUDA(cudaSetDevice(rank % gpus));
	CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CUDA(cudaMalloc((void **)&input, CAPACITY));
	CUDA(cudaMalloc((void **)&output, CAPACITY));
	CUDA(cudaMemset(input, 0, CAPACITY));
	NCCL(ncclCommInitRank(&comm, ranks, share_id(), rank));
}

int main(int argc, char **argv)
{
	const struct scenario *scenario = scenarios;
	int gpus, version;

	if (cudaGetDeviceCount(&gpus) != cudaSuccess)
		gpus = 0;
	if (argc == 1) {
		NCCL(ncclGetVersion(&version));
		printf("{\"gpus\": %d, \"nccl\": %d}\n", gpus, version);
		return 0;
	}
	if (argc == 5) {
		rank = strtol(argv[2], NULL, 10);
		ranks = strtol(argv[3], NULL, 10);
	}
	while (scenario->name && strcmp(scenario->name, argv[1]))
		scenario++;
	if (!scenario->name || ranks < 2 || ranks > MOST_RANKS || rank < 0 || rank >= ranks)
		fail("usage", "ncclrec-smoke-job [SCENARIO RANK RANKS FOLDER], with 2 to 8 ranks");
	if (!gpus)
		fail("CUDA", "no GPU");

	set_up(argv[4], gpus);
	scenario->run();
	if (comm)
		NCCL(ncclCommDestroy(comm));
	return 0;
}
