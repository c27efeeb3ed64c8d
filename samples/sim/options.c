#include "samples/sim/options.h"

#include "samples/host/fail.h"
#include "samples/sim/faults.h"
#include "samples/sim/settings.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AT(field) offsetof(struct job, field)

static const struct job defaults = {
	.profiler = { .interface = 5, .nccl_version = -1 },
	.steps = 30,
	.step_time = 100 * MS,
	.layers = 4,
	.run_ahead = 16,
	.seed = 1,
	.noise = 0.01,
	.hang_time = 5LL * SECOND,
	.host_offset = 400 * MS,
	.host_drift = 20,
	.gpu_offset = 2 * SECOND,
	.gpu_drift = 5,
	.channels = 4,
	.net_channels = 2,
	.proxy_steps = 8,
	.link_rate = 45,
	.link_latency = 4 * US,
	.nvlink_rate = 360,
};

static const struct setting settings[] = {
	{ "output", TEXT, AT(directory), .help = "the run directory (also -o)" },
	{ "truth", TEXT, AT(truth_path), .help = "write what really happened here, as JSON" },
	{ "hosts", INTEGER, AT(hosts), 1, 65536, "(4)" },
	{ "gpus", INTEGER, AT(gpus), 1, 256, "GPUs in a host (8)" },
	{ "tp", INTEGER, AT(tp), 1, 65536, "tensor parallel degree (megatron, inference: 4)" },
	{ "pp", INTEGER, AT(pp), 1, 65536, "pipeline stages (megatron, inference: 2)" },
	{ "dp", INTEGER, AT(dp), 1, 65536, "data parallel replicas (what is left)" },
	{ "ep", INTEGER, AT(ep), 1, MAX_EXPERTS, "ranks in an all-to-all (moe: up to 16)" },
	{ "first-host", INTEGER, AT(first_host), 0, 1e6, "number of the first host (0)" },
	{ "workload", CHOICE, AT(workload),
	  .help = "megatron (default), ddp, fsdp, moe, inference, allreduce, alltoall",
	  .choices = workload_names },
	{ "uneven", FLAG, AT(uneven), .help = "all-to-all traffic differs by pair and step" },
	{ "steps", INTEGER, AT(steps), 1, 1e8, "(30)" },
	{ "step-time", DURATION, AT(step_time), US, 600e9, "of a healthy step (100ms)" },
	{ "layers", INTEGER, AT(layers), 1, 1024, "in a pipeline stage (4)" },
	{ "microbatches", INTEGER, AT(microbatches), 1, 1024,
	  "in a step (4 in a pipeline, else 1)" },
	{ "run-ahead", INTEGER, AT(run_ahead), 0, 4096,
	  "calls a host may be ahead of its GPU (16)" },
	{ "no-sync", FLAG, AT(no_sync), .help = "hosts do not wait for their GPU after a step" },
	{ "seed", WIDE, AT(seed), 0, 1e18, "(1)" },
	{ "noise", REAL, AT(noise), 0, 0.25, "relative deviation of computing times (0.01)" },
	{ "start", REAL, AT(start), 1e6, 4e9, "Unix time of the launch (so that it ends now)" },
	{ "host-offset", DURATION, AT(host_offset), 0, 3600e9, "largest host clock error (400ms)" },
	{ "host-drift", REAL, AT(host_drift), 0, 1000, "largest, in ppm (20)" },
	{ "gpu-offset", DURATION, AT(gpu_offset), 0, 3600e9, "largest GPU clock error (2s)" },
	{ "gpu-drift", REAL, AT(gpu_drift), 0, 1000, "largest, in ppm (5)" },
	{ "channels", INTEGER, AT(channels), 1, MAX_CHANNELS,
	  "of a large operation in a host (4)" },
	{ "net-channels", INTEGER, AT(net_channels), 1, MAX_CHANNELS, "of one between hosts (2)" },
	{ "proxy-steps", INTEGER, AT(proxy_steps), 2, MAX_PROXY_STEPS, "most on a channel (8)" },
	{ "link-rate", REAL, AT(link_rate), 0.01, 1e4, "between hosts, in GB/s (45)" },
	{ "link-latency", DURATION, AT(link_latency), 1, 1e9, "(4us)" },
	{ "nvlink-rate", REAL, AT(nvlink_rate), 0.01, 1e4, "in a host, in GB/s (360)" },
	{ "fault", TEXT, .help = "KIND[:KEY=VALUE,...], repeatable; see below" },
	{ "hang-time", DURATION, AT(hang_time), 0, 86400e9, "until a hung job is killed (5s)" },
	{ "keep-tails", FLAG, AT(keep_tails), .help = "a killed rank has only just flushed" },
	{ "job", TEXT, AT(name), .help = "NCCL_REC_JOB (sim-SEED)" },
	{ "slurm", TEXT, AT(slurm), .help = "JOB.STEP: set Slurm's variables too" },
	{ "no-launcher", FLAG, AT(no_launcher), .help = "set no RANK, WORLD_SIZE or job" },
	{ "level", TEXT, AT(level), .help = "NCCL_REC_LEVEL" },
	{ "real-time", FLAG, AT(real_time), .help = "start now, and take as long as the job does" },
	{ "processes", INTEGER, AT(processes), 1, 4096,
	  "ranks recorded at once (16 for each core)" },
	{ "plugin", TEXT, AT(profiler.plugin), .help = "(the one installed in this build folder)" },
	{ "interface", INTEGER, AT(profiler.interface), 2, 6, "profiler interface (5)" },
	{ "nccl-version", INTEGER, AT(profiler.nccl_version), 0, 999999,
	  "(22809 for interface 5)" },
	{ "no-cuda", FLAG, AT(profiler.no_cuda), .help = "load no stand-in for the CUDA driver" },
	{ "log", FLAG, AT(profiler.log), .help = "print what the plugin logs" },
	{ "help", FLAG, .help = "print this" },
};
enum { SETTINGS = sizeof(settings) / sizeof(*settings) };

static _Noreturn void print_help(void)
{
	puts("usage: ncclrec-sim -o DIR [OPTION]...\n"
	     "Records a simulated multi-node job through the real plugin.\n");
	for (int i = 0; i < SETTINGS; i++)
		printf("  --%-14s %s\n", settings[i].name, settings[i].help);
	faults_print_help();
	exit(0);
}

static void apply(struct job *job, const struct setting *setting, const char *text)
{
	char label[32];

	snprintf(label, sizeof(label), "--%s", setting->name);
	if (!strcmp(setting->name, "help"))
		print_help();
	else if (strcmp(setting->name, "fault"))
		setting_read(setting, label, text, job);
	else if (job->fault_count == MAX_FAULTS)
		fail("at most %d faults", MAX_FAULTS);
	else
		job->fault_texts[job->fault_count++] = text;
}

void options_read(struct job *job, int argc, char **argv)
{
	struct option options[SETTINGS + 1] = { 0 };

	for (int i = 0; i < SETTINGS; i++)
		options[i] = (struct option){ settings[i].name, settings[i].type != FLAG, NULL,
					      256 + i };
	*job = defaults;
	for (int found; (found = getopt_long(argc, argv, "ho:", options, NULL)) != -1;) {
		if (found == '?')
			exit(2);
		if (found == 'h')
			print_help();
		apply(job, &settings[found == 'o' ? 0 : found - 256], optarg);
	}
	if (optind < argc)
		fail("unexpected argument '%s'", argv[optind]);
	if (!job->directory)
		fail("name a run directory with -o");
	if (!job->processes)
		job->processes = 16 * sysconf(_SC_NPROCESSORS_ONLN);
	/* The last release in which Broadcast has all its events. */
	if (job->profiler.nccl_version < 0 && job->profiler.interface == 5)
		job->profiler.nccl_version = 22809;
}
