/* Writes what `ncclana record` would have stored beside a simulated job, whose time is not real.
 *   simulated-nodes RUN JOB healthy|sick < lines of "HOST START_NS END_NS UUID,UUID..."
 * On sick hosts every GPU is throttled and then lost, and each host differs from all the others. */
#include "formats/trace/output.h"
#include "recorder/sampler/vocabulary.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { NODE_SERIES = 400, SECONDS_PER_NODE_SAMPLE = 10 };

struct job {
	const char *folder, *name, *start;
	int64_t start_ns, end_ns;
	bool sick;
};

static void put(struct nt_output *output, enum nt_table_id table, const void *rows, size_t count,
		int64_t ns)
{
	int result = nt_output_write(output, table, rows, count, ns, ns);

	if (result < 0)
		g_error("cannot write: %s", g_strerror(-result));
}

static GArray *series_of(const char *host, GStrv gpus)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct nt_series));

	for (char **gpu = gpus; *gpu; gpu++) {
		for (int m = 0; m < GPU_METRIC_COUNT; m++) {
			struct nt_series row = { host,	   SOURCE_GPU,
						 *gpu,	   gpu_metrics[m].name,
						 all->len, gpu_metrics[m].decimals };

			g_array_append_val(all, row);
		}
	}
	for (int m = 0; m < NODE_SERIES; m++) {
		g_autofree char *name = g_strdup_printf("counter%d", m);
		struct nt_series row = { host, "vmstat", "", g_intern_string(name), all->len };

		g_array_append_val(all, row);
	}
	return all;
}

static uint64_t gpu_value(const struct job *job, enum gpu_metric metric, int64_t second)
{
	switch (metric) {
	case GPU_POWER:
		return g_random_int_range(500000, 700000);
	case GPU_ENERGY:
		return second * 600000;
	case GPU_THROTTLE_REASONS:
		return job->sick ? THROTTLE_HARDWARE_THERMAL : 0;
	case GPU_LOST:
		return job->sick && second > 0;
	case GPU_ECC_CORRECTED:
	case GPU_ECC_UNCORRECTED:
		return 0;
	default:
		return g_random_int_range(60, 100);
	}
}

static void write_second(const struct job *job, struct nt_output *output, const GArray *series,
			 int64_t second)
{
	int64_t ns = job->start_ns + second * NS_PER_S;
	unsigned of_gpus = series->len - NODE_SERIES;
	unsigned count = second % SECONDS_PER_NODE_SAMPLE ? of_gpus : series->len;
	g_autofree struct nt_sample *samples = g_new(struct nt_sample, count);
	struct nt_heartbeat heartbeat = { ns, .ending = ns + NS_PER_S > job->end_ns
								? NT_EXITED
								: NT_STILL_RUNNING };

	for (unsigned id = 0; id < count; id++)
		samples[id] =
			(struct nt_sample){ ns,
					    id < of_gpus
						    ? gpu_value(job, id % GPU_METRIC_COUNT, second)
						    : (uint64_t)second * id,
					    id };
	put(output, NT_SAMPLES, samples, count, ns);
	put(output, NT_HEARTBEATS, &heartbeat, 1, ns);
}

static void write_host(const struct job *job, const char *host, const char *gpu_list)
{
	g_autofree char *path = g_strdup_printf("%s/%s-node.nctr", job->folder, host);
	g_auto(GStrv) gpus = g_strsplit(gpu_list, ",", 0);
	g_autoptr(GArray) series = series_of(host, gpus);
	const struct nt_fact facts[] = { { "kind", "node" },   { "trace", host },
					 { "host", host },     { "job", job->name },
					 { "gpus", gpu_list }, { "start_ns", job->start } };
	const struct nt_host_fact host_facts[] = {
		{ SECTION_MACHINE, "kernel", job->sick ? host : "6.8.0" },
		{ SECTION_CHECK "shm", "status", job->sick ? "fail" : "pass" },
		{ SECTION_CHECK "shm", "summary", job->sick ? host : "large enough" },
	};
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
	struct nt_output *output = nt_output_new(fd);

	for (int64_t since_ns = 0; job->start_ns + since_ns <= job->end_ns; since_ns += NS_PER_S) {
		int64_t ns = job->start_ns + since_ns;

		if (since_ns % DEFINITIONS_REPEAT_NS == 0) {
			put(output, NT_FACTS, facts, G_N_ELEMENTS(facts), ns);
			put(output, NT_HOST_FACTS, host_facts, G_N_ELEMENTS(host_facts), ns);
			put(output, NT_SERIES, series->data, series->len, ns);
		}
		write_second(job, output, series, since_ns / NS_PER_S);
	}
	nt_output_free(output);
	close(fd);
}

int main(int argc, char **argv)
{
	char host[256], start[24], end[24], gpus[4096];

	if (argc != 4) {
		fputs("usage: simulated-nodes RUN JOB healthy|sick\n", stderr);
		return 2;
	}
	g_random_set_seed(1);
	while (scanf("%255s %23s %23s %4095s", host, start, end, gpus) == 4)
		write_host(&(struct job){ argv[1], argv[2], start, g_ascii_strtoll(start, NULL, 10),
					  g_ascii_strtoll(end, NULL, 10),
					  g_str_equal(argv[3], "sick") },
			   host, gpus);
	return 0;
}
