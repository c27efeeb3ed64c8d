/* ncclrec-bench. It prints nccl-tests' table, so whatever reads that reads this. */
#include "recorder/bench/give_up.h"
#include "recorder/bench/pattern.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

struct device {
	size_t free_bytes;
	int pid, number;
	char host[HOST_NAME_MAX + 1], bus_id[32];
};

_Static_assert(sizeof(struct device) <= NOTE_SIZE, "job_share() must have room for it");

struct outcome {
	double seconds; /* of one call */
	size_t wrong;
};

static struct device *share_devices(const struct job *job)
{
	struct device *mine = allocate(job->gpu_count, sizeof(*mine));

	for (int i = 0; i < job->gpu_count; i++) {
		size_t total;

		mine[i].pid = getpid();
		mine[i].number = job->gpus[i].device;
		gethostname(mine[i].host, sizeof(mine[i].host) - 1);
		CUDA(cudaSetDevice(mine[i].number));
		CUDA(cudaDeviceGetPCIBusId(mine[i].bus_id, sizeof(mine[i].bus_id), mine[i].number));
		CUDA(cudaMemGetInfo(&mine[i].free_bytes, &total));
	}
	struct device *all = job_share(job, mine, sizeof(*mine));

	free(mine);
	return all;
}

/* A third for each of the two buffers leaves NCCL room for the connections that it makes later. */
static size_t room_of(const struct job *job, const struct device *devices)
{
	size_t room = SIZE_MAX;

	for (int rank = 0; rank < job->ranks; rank++)
		room = MIN(room, devices[rank].free_bytes / 3);
	return room;
}

static void prepare_buffers(const struct job *job, size_t bytes)
{
	for (struct gpu *gpu = job->gpus; gpu < job->gpus + job->gpu_count; gpu++) {
		CUDA(cudaSetDevice(gpu->device));
		CUDA(cudaMalloc((void **)&gpu->input, bytes));
		CUDA(cudaMalloc((void **)&gpu->output, bytes));
		pattern_fill(gpu, bytes / sizeof(float));
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void call(const struct job *job, const struct function *function, size_t count,
		 unsigned times)
{
	while (times--) {
		NCCL(ncclGroupStart());
		for (int i = 0; i < job->gpu_count; i++)
			function->issue(&job->gpus[i], count);
		NCCL(ncclGroupEnd());
	}
	job_wait(job);
}

/* The slowest rank's time, and the wrong elements of all. */
static struct outcome measure(const struct job *job, const struct options *options,
			      const struct function *function, size_t count, size_t bytes)
{
	struct outcome *mine = allocate(job->gpu_count, sizeof(*mine)), total = { 0 };

	call(job, function, count, options->warmups);
	for (const struct gpu *gpu = job->gpus; gpu < job->gpus + job->gpu_count; gpu++) {
		CUDA(cudaSetDevice(gpu->device));
		CUDA(cudaMemsetAsync(gpu->output, 0xff, bytes, gpu->stream)); /* NaN */
	}
	free(job_share(job, mine, sizeof(*mine))); /* so that all start together */
	double start = now();

	call(job, function, count, options->iterations);
	double seconds = (now() - start) / options->iterations;

	for (int i = 0; i < job->gpu_count; i++) {
		CUDA(cudaSetDevice(job->gpus[i].device));
		mine[i] = (struct outcome){ seconds,
					    pattern_count_wrong(&job->gpus[i], function, count) };
		if (mine[i].wrong)
			fprintf(stderr, "ncclrec-bench: rank %d: %s of %zu bytes: %zu wrong\n",
				job->gpus[i].rank, function->name, bytes, mine[i].wrong);
	}
	struct outcome *all = job_share(job, mine, sizeof(*mine));

	for (int rank = 0; rank < job->ranks; rank++) {
		total.seconds = MAX(total.seconds, all[rank].seconds);
		total.wrong += all[rank].wrong;
	}
	free(mine);
	free(all);
	return total;
}

static void print_heading(const struct function *function, const struct device *devices, int ranks)
{
	printf("# Collective test starting: %s\n# Using devices\n", function->name);
	for (int rank = 0; rank < ranks; rank++)
		printf("#  Rank %2d Pid %7d on %s device %2d [%s]\n", rank, devices[rank].pid,
		       devices[rank].host, devices[rank].number, devices[rank].bus_id);
	puts("#       size         count   type  redop       time     algbw     busbw  #wrong\n"
	     "#        (B)    (elements)                     (us)    (GB/s)    (GB/s)");
}

/* Returns the wrong elements. */
static size_t sweep(const struct job *job, const struct options *options,
		    const struct function *function, const struct device *devices)
{
	bool prints = job->gpus->rank == 0;
	size_t parts = function->scatters || function->origin == EACH_RANK_IN_TURN ? job->ranks : 1;
	size_t wrong = 0;

	if (prints)
		print_heading(function, devices, job->ranks);
	for (size_t size = options->min_bytes; size <= options->max_bytes;
	     size *= options->factor) {
		size_t count = size / sizeof(float) / parts;

		/* NCCL is slower on parts that are not aligned to 16 bytes. */
		count -= parts > 1 ? count % 4 : 0;
		if (!count)
			continue;
		size_t bytes = count * parts * sizeof(float);
		struct outcome outcome = measure(job, options, function, count, bytes);
		double algbw = bytes / outcome.seconds / 1e9;

		wrong += outcome.wrong;
		if (prints)
			printf("%12zu  %12zu  float  %5s  %9.2f  %8.3f  %8.3f  %6zu\n", bytes,
			       count, function->origin == SUM_OF_ALL ? "sum" : "none",
			       outcome.seconds * 1e6, algbw,
			       algbw * nt_bus_factor(function->func, job->ranks), outcome.wrong);
	}
	if (prints)
		printf("# Out of bounds values : %zu %s\n#\n", wrong, wrong ? "FAILED" : "OK");
	return wrong;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	struct options options = options_parse(argc, argv);
	struct job job = job_join(&options);
	struct device *devices = share_devices(&job);
	size_t room = room_of(&job, devices), wrong = 0;
	int version = 0;

	if (room < options.min_bytes)
		give_up("a GPU has room for only %zu bytes, which is less than --min", room);
	NCCL(ncclGetVersion(&version));
	if (job.gpus->rank == 0) {
		printf("# ncclrec-bench " NCCLREC_VERSION ", NCCL %d\n", version);
		if (room < options.max_bytes)
			printf("# The GPUs have room for sizes up to %zu bytes\n", room);
	}
	options.max_bytes = MIN(options.max_bytes, room);
	prepare_buffers(&job, options.max_bytes);
	for (unsigned i = 0; i < FUNCTION_COUNT; i++)
		if (options.functions >> i & 1)
			wrong += sweep(&job, &options, &functions[i], devices);
	free(devices);
	job_leave(&job);
	if (ferror(stdout))
		give_up("cannot write the results");
	return wrong ? EXIT_WRONG : EXIT_SUCCESS;
}
