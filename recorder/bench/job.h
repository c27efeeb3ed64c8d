/* This process's GPUs, joined in one communicator with those of the other processes. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include "recorder/bench/options.h"

#include <cuda_runtime_api.h>
#include <nccl.h>

struct gpu {
	int device, rank, ranks;
	ncclComm_t comm;
	cudaStream_t stream;
	float *input, *output;
	char *notes; /* for job_share() */
};

struct job {
	struct gpu *gpus;
	int gpu_count, ranks;
	unsigned timeout_s;
};

enum { NOTE_SIZE = 256 };

struct job job_join(const struct options *options);
void job_leave(struct job *job);

/* Until every stream is idle. */
void job_wait(const struct job *job);

/* Gathers `size` bytes, at most NOTE_SIZE, from each GPU of each process, in the order of ranks.
 * No process returns before all have called it. The caller frees the result. */
void *job_share(const struct job *job, const void *mine, size_t size);

/* These give up on an error. */
#define CUDA(call) check_cuda(call, #call)
#define NCCL(call) check_nccl(call, #call)
void check_cuda(cudaError_t result, const char *call);
void check_nccl(ncclResult_t result, const char *call);
void *allocate(size_t count, size_t size);

#endif
