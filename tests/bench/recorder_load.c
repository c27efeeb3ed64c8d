/*
 * Calls a v5 plugin as one rank of a busy job would, in real time, and prints what that cost as
 * JSON. It does as little as it can between calls, since its own time counts toward the floor too.
 */
#include "samples/host/abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 50, NVLINK_CHANNELS = 16, NET_CHANNELS = 4, NET_STEPS = 8 };
enum { PEERS = 32, MESSAGE_CHANNELS = 2, MESSAGE_COUNT = 1 << 18, MAX_BATCHES = 1 << 20 };

#define INLINE static inline __attribute__((always_inline))
#define START(type, parent, ...) start(&(struct descriptor){ type, parent, __VA_ARGS__ })

static const char datatype[] = "ncclBfloat16";
static const struct profiler_interface *plugin;
static void *context;
static int mask, pid;
static uint64_t calls, gpu_time, jitter_state = 1;

static void discard_log(int level, unsigned long flags, const char *file, int line,
			const char *format, ...)
{
}

static int64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Up to `range` nanoseconds, in the GPU timer's ticks. Random, so that it does not compress. */
INLINE uint64_t jitter(uint64_t range)
{
	jitter_state = jitter_state * 6364136223846793005 + 1442695040888963407;
	return ((jitter_state >> 40) * range >> 24) & -32;
}

INLINE void *start(struct descriptor *descriptor)
{
	void *handle = NULL;

	if (mask & bits_implying(descriptor->type)) {
		calls++;
		plugin->start(context, &handle, descriptor);
	}
	return handle;
}

INLINE void change(void *handle, enum event_state state, uint64_t value)
{
	if (handle) {
		calls++;
		plugin->state(handle, state, &(struct state_argument){ value });
	}
}

INLINE void stop(void *handle)
{
	if (handle) {
		calls++;
		plugin->stop(handle);
	}
}

static void move_data(void *task, int channel, bool sending, int bytes)
{
	void *op = START(PROXY_OP, task,
			 .proxy_op = { pid, channel, sending ? 1 : 7, NET_STEPS, bytes, sending });

	change(op, OP_IN_PROGRESS, 0);
	for (int index = 0; index < NET_STEPS; index++) {
		void *step = START(PROXY_STEP, op, .step = index);

		change(step, sending ? SEND_GPU_WAIT : RECV_WAIT, bytes);
		change(step, sending ? SEND_PEER_WAIT : RECV_FLUSH_WAIT, bytes);
		change(step, sending ? SEND_WAIT : RECV_GPU_WAIT, bytes);
		stop(step);
	}
	stop(op);
}

static void *enqueue_collective(const char *func, uint64_t seq, size_t count, int channels)
{
	void *api_group = START(GROUP_API, NULL, .group_api.depth = 1);

	change(api_group, GROUP_START_DONE, 0);

	void *call = START(COLL_API, api_group, .coll_api = { func, count, datatype });

	stop(call);
	change(api_group, GROUP_END_ENTERED, 0);
	stop(START(KERNEL_LAUNCH, api_group, 0));

	void *group = START(GROUP, NULL, 0);
	void *task = START(COLL, call,
			   .coll = { seq, func, .count = count, .datatype = datatype, channels, 16,
				     "RING", "SIMPLE", group });

	stop(task);
	stop(group);
	stop(api_group);
	return task;
}

/* Three functions and five sizes in turn, as a transformer's layers make them. */
static void collective(uint64_t number, int channels, bool over_network)
{
	static const char *const funcs[] = { "AllReduce", "AllGather", "ReduceScatter" };
	static const size_t counts[] = { 2 << 20, 4 << 20, 96 << 10, 3 << 20, 5 << 19 };
	size_t count = counts[number % 5];
	void *task = enqueue_collective(funcs[number % 3], number / 3, count, channels);
	void *running[NVLINK_CHANNELS];

	gpu_time += 6016 + jitter(4000);
	for (int channel = 0; channel < channels; channel++)
		running[channel] =
			START(KERNEL_CH, task, .kernel = { channel, gpu_time + jitter(1000) });
	for (int channel = 0; over_network && channel < channels; channel++) {
		move_data(task, channel, true, count / 16);
		move_data(task, channel, false, count / 16);
	}
	gpu_time += 8000 + (count / 100 & -32) + jitter(4000);
	for (int channel = 0; channel < channels; channel++) {
		change(running[channel], KERNEL_STOP, gpu_time + jitter(2000));
		stop(running[channel]);
	}
}

static void over_nvlink(uint64_t number)
{
	collective(number, NVLINK_CHANNELS, false);
}

static void over_network(uint64_t number)
{
	collective(number, NET_CHANNELS, true);
}

/* Message 2n is the send to rank n, and 2n + 1 the receive from it. This is rank 0. */
static void enqueue_messages(void *tasks[2 * PEERS])
{
	static const char *const directions[] = { "Send", "Recv" };
	void *api_group = START(GROUP_API, NULL, .group_api.depth = 2);

	change(api_group, GROUP_START_DONE, 0);
	for (int i = 0; i < 2 * PEERS; i++) {
		tasks[i] = START(P2P_API, api_group,
				 .p2p_api = { directions[i % 2], MESSAGE_COUNT, datatype });
		stop(tasks[i]);
	}
	change(api_group, GROUP_END_ENTERED, 0);
	stop(START(KERNEL_LAUNCH, api_group, 0));

	void *group = START(GROUP, NULL, 0);

	for (int i = 0; i < 2 * PEERS; i++)
		tasks[i] = START(P2P, tasks[i],
				 .p2p = { directions[i % 2], NULL, datatype, MESSAGE_COUNT, i / 2,
					  MESSAGE_CHANNELS, group });
	for (int i = 0; i < 2 * PEERS; i++)
		stop(tasks[i]);
	stop(group);
	stop(api_group);
}

static void all_to_all(uint64_t number)
{
	void *tasks[2 * PEERS];
	uint64_t starts[NVLINK_CHANNELS], ends[NVLINK_CHANNELS];
	uint64_t begin = gpu_time + 100000 + jitter(8000);

	gpu_time = begin + 64000 + jitter(8000);
	for (int channel = 0; channel < NVLINK_CHANNELS; channel++) {
		starts[channel] = begin + jitter(1000);
		ends[channel] = gpu_time + jitter(2000);
	}
	enqueue_messages(tasks);
	/* The messages to self have no kernel events. */
	for (int i = 2 * MESSAGE_CHANNELS; i < 2 * PEERS * MESSAGE_CHANNELS; i++) {
		int message = i / MESSAGE_CHANNELS;
		int channel =
			(message / 2 * MESSAGE_CHANNELS + i % MESSAGE_CHANNELS) % NVLINK_CHANNELS;
		void *running =
			START(KERNEL_CH, tasks[message], .kernel = { channel, starts[channel] });

		change(running, KERNEL_STOP, ends[channel]);
		stop(running);
	}
}

static const struct load {
	const char *name;
	void (*operation)(uint64_t number);
	int nodes, ranks;
} loads[] = {
	{ "nvlink", over_nvlink, 1, 8 },
	{ "net", over_network, 8, 8 },
	{ "alltoall", all_to_all, 1, PEERS },
	{ 0 },
};

/* Returns the nanoseconds that its calls took, then waits until the GPU would be done. */
static uint32_t run_batch(const struct load *load, uint64_t first)
{
	gpu_time = now(CLOCK_REALTIME) & -32;

	int64_t began = now(CLOCK_MONOTONIC);

	for (int i = 0; i < BATCH; i++)
		load->operation(first + i);

	int64_t took = now(CLOCK_MONOTONIC) - began;
	struct timespec until = { (gpu_time + 2000) / 1000000000, (gpu_time + 2000) % 1000000000 };

	clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
	return took > UINT32_MAX ? UINT32_MAX : took;
}

static long peak_kib(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256] = "";

	if (!status)
		return -1;
	while (fgets(line, sizeof(line), status) && strncmp(line, "VmHWM:", 6))
		;
	fclose(status);
	return strtol(line + 6, NULL, 10);
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void measure(const struct load *load, long batches)
{
	static uint32_t times[MAX_BATCHES];
	int64_t began = now(CLOCK_MONOTONIC);

	for (long batch = 0; batch < batches; batch++)
		times[batch] = run_batch(load, batch * BATCH);
	plugin->finalize(context);

	int64_t background = now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID);
	int64_t elapsed = now(CLOCK_MONOTONIC) - began;
	long peak = peak_kib(), median = batches / 2, slow = batches * 99 / 100;
	double operations = batches * BATCH;

	qsort(times, batches, sizeof(*times), compare_times);
	printf("{\"operations\": %.0f, \"calls\": %.1f, \"callback_ns\": %.1f, \"p99_ns\": %.1f, "
	       "\"background_ns\": %.1f, \"background_share\": %.4f, \"peak_mib\": %.2f}\n",
	       operations, calls / operations, (double)times[median] / BATCH,
	       (double)times[slow] / BATCH, background > 0 ? background / operations : 0,
	       background > 0 ? (double)background / elapsed : 0, peak / 1024.0);
}

int main(int argc, char **argv)
{
	const struct load *load = loads;
	long batches = argc == 4 ? strtol(argv[3], NULL, 10) / BATCH : 0;

	while (batches && load->name && strcmp(load->name, argv[2]))
		load++;
	if (batches < 1 || batches > MAX_BATCHES || !load->name) {
		fputs("usage: recorder-load PLUGIN nvlink|net|alltoall OPERATIONS (50 to 50 "
		      "million)\n",
		      stderr);
		return 2;
	}

	void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);

	plugin = library ? dlsym(library, "ncclProfiler_v5") : NULL;
	if (!plugin) {
		fprintf(stderr, "%s\n", dlerror());
		return 2;
	}
	pid = getpid();
	if (plugin->init_v5(&context, 0xbe9c4, &mask, load->name, load->nodes, load->ranks, 0,
			    discard_log)) {
		fprintf(stderr, "%s: init failed\n", argv[1]);
		return 2;
	}
	measure(load, batches);
	return 0;
}
