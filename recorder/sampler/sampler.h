/* Samples a node and its GPUs into a trace. Each has a thread, because NVML can hang just when a
 * GPU fails, and the node's samples and the heartbeat must then go on. */
#ifndef SAMPLER_SAMPLER_H
#define SAMPLER_SAMPLER_H

#include "recorder/sampler/recording.h"

/* The texts must last. */
struct sampler_options {
	const char *run_folder;
	const char *root;    /* of proc, sys and etc */
	const char *program; /* that is being recorded */
	int64_t gpu_interval_us, node_interval_us;
	void (*warn)(const char *line);
	/* Adds host facts. Called in one of a node's recorders, after the first samples. */
	void (*inspect)(Recording *recording, const char *root);
};

typedef struct sampler Sampler;

Sampler *sampler_start(const struct sampler_options *options, GError **error);
Recording *sampler_recording(const Sampler *sampler);

/* Takes the last samples and ends the trace, waiting at most `patience_us` for NVML. A thread may
 * be left, so the process should exit next. */
void sampler_stop(Sampler *sampler, enum nt_ending ending, int64_t patience_us);

#endif
