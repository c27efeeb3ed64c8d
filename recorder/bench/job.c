#include "recorder/bench/job.h"

#include "recorder/bench/give_up.h"
#include "recorder/bench/place.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char host[HOST_NAME_MAX + 1];
static char timeout_message[HOST_NAME_MAX + 128];

/* The words "Test ... failure" are nccl-tests', and tell an importer that the sweep broke off. */
static _Noreturn void call_failed(const char *library, const char *call, const char *cause)
{
	give_up("%s: Test %s failure in %.*s: %s", host, library, (int)strcspn(call, "("), call,
		cause);
}

void check_cuda(cudaError_t result, const char *call)
{
	if (result != cudaSuccess)
		call_failed("CUDA", call, cudaGetErrorString(result));
}

void check_nccl(ncclResult_t result, const char *call)
{
	if (result != ncclSuccess)
		call_failed("NCCL", call, ncclGetErrorString(result));
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		give_up("%s: out of memory", host);
	return memory;
}

/* An alarm, because a missing rank can block any call into NCCL or CUDA. */
static void time_out(int signal_number)
{
	(void)!write(STDERR_FILENO, timeout_message, strlen(timeout_message));
	_exit(EXIT_TROUBLE);
}

static void start_watchdog(unsigned timeout_s)
{
	gethostname(host, sizeof(host) - 1);
	snprintf(timeout_message, sizeof(timeout_message),
		 "ncclrec-bench: %s: Test failure: no progress for %u s\n", host, timeout_s);
	signal(SIGALRM, time_out);
	alarm(timeout_s);
}

struct job job_join(const struct options *options)
{
	struct place place = place_find(options->root);
	struct job job = { .gpu_count = options->gpus, .timeout_s = options->timeout_s };
	ncclUniqueId id;
	int visible = 0;

	start_watchdog(job.timeout_s);
	CUDA(cudaGetDeviceCount(&visible));
	if (!job.gpu_count)
		job.gpu_count = place.processes > 1 || !visible ? 1 : visible;
	if (job.gpu_count > visible)
		give_up("%s: needs %d GPUs, and sees %d", host, job.gpu_count, visible);
	job.ranks = place.processes * job.gpu_count;
	job.gpus = allocate(job.gpu_count, sizeof(*job.gpus));

	NCCL(ncclGetUniqueId(&id));
	NCCL(ncclGroupStart());
	for (int i = 0; i < job.gpu_count; i++) {
		struct gpu *gpu = &job.gpus[i];

		/* A launcher that binds GPUs to tasks leaves each task only its own. */
		gpu->device = (place.local_process * job.gpu_count + i) % visible;
		gpu->rank = place.process * job.gpu_count + i;
		gpu->ranks = job.ranks;
		CUDA(cudaSetDevice(gpu->device));
		CUDA(cudaStreamCreate(&gpu->stream));
		CUDA(cudaMalloc((void **)&gpu->notes, (size_t)job.ranks * NOTE_SIZE));
		NCCL(ncclCommInitRank(&gpu->comm, job.ranks, id, gpu->rank));
	}
	NCCL(ncclGroupEnd());
	return job;
}

void job_leave(struct job *job)
{
	for (struct gpu *gpu = job->gpus; gpu < job->gpus + job->gpu_count; gpu++) {
		CUDA(cudaSetDevice(gpu->device));
		NCCL(ncclCommDestroy(gpu->comm));
		CUDA(cudaStreamDestroy(gpu->stream));
		CUDA(cudaFree(gpu->input));
		CUDA(cudaFree(gpu->output));
		CUDA(cudaFree(gpu->notes));
	}
	free(job->gpus);
}

void job_wait(const struct job *job)
{
	for (const struct gpu *gpu = job->gpus; gpu < job->gpus + job->gpu_count; gpu++) {
		cudaError_t state;

		/* A network error leaves the kernel running for ever, so ask NCCL meanwhile. */
		while ((state = cudaStreamQuery(gpu->stream)) == cudaErrorNotReady) {
			ncclResult_t background;

			NCCL(ncclCommGetAsyncError(gpu->comm, &background));
			check_nccl(background, "a running operation");
			sched_yield();
		}
		check_cuda(state, "cudaStreamQuery");
	}
}

void *job_share(const struct job *job, const void *mine, size_t size)
{
	void *all = allocate(job->ranks, size);

	alarm(job->timeout_s);
	for (int i = 0; i < job->gpu_count; i++) {
		const struct gpu *gpu = &job->gpus[i];

		CUDA(cudaSetDevice(gpu->device));
		CUDA(cudaMemcpy(gpu->notes + gpu->rank * size, (const char *)mine + i * size, size,
				cudaMemcpyHostToDevice));
	}
	NCCL(ncclGroupStart());
	for (const struct gpu *gpu = job->gpus; gpu < job->gpus + job->gpu_count; gpu++)
		NCCL(ncclAllGather(gpu->notes + gpu->rank * size, gpu->notes, size, ncclInt8,
				   gpu->comm, gpu->stream));
	NCCL(ncclGroupEnd());
	job_wait(job);
	CUDA(cudaSetDevice(job->gpus->device));
	CUDA(cudaMemcpy(all, job->gpus->notes, job->ranks * size, cudaMemcpyDeviceToHost));
	return all;
}
