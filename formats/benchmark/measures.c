#include "formats/benchmark/measures.h"

#include <string.h>

const struct measure measures[MEASURE_COUNT] = {
	[MEASURE_BUSBW] = { "busbw_gb_per_s", "GB/s", { "nccl-tests" }, true, true },
	[MEASURE_LATENCY] = { "latency_us",
			      "us",
			      { "nccl-tests", "osu", "speedtest" },
			      true,
			      true,
			      .lower_is_better = true },
	[MEASURE_LINK] = { "link_gb_per_s", "GB/s" },
	[MEASURE_WAIT] = { "wait_percent", "%", .lower_is_better = true },
	[MEASURE_GPU_UTILIZATION] = { "gpu_utilization_percent", "%" },
	[MEASURE_ALGBW] = { "algbw_gb_per_s", "GB/s", { "nccl-tests" }, true, true },
	[MEASURE_BANDWIDTH] = { "bandwidth_mb_per_s", "MB/s", { "osu" }, .by_size = true },
	[MEASURE_MESSAGE_RATE] = { "messages_per_s", "/s", { "osu" }, .by_size = true },
	[MEASURE_GFLOPS] = { "gflops", "GFLOP/s", { "hpl" } },
	[MEASURE_REFINED_GFLOPS] = { "refined_gflops", "GFLOP/s", { "hpl" } },
	[MEASURE_WRITE] = { "write_mib_per_s", "MiB/s", { "ior" }, .by_size = true },
	[MEASURE_READ] = { "read_mib_per_s", "MiB/s", { "ior" }, .by_size = true },
	[MEASURE_WRITE_IOPS] = { "write_iops", "/s", { "ior" }, .by_size = true },
	[MEASURE_READ_IOPS] = { "read_iops", "/s", { "ior" }, .by_size = true },
	[MEASURE_DOWNLOAD] = { "download_mbit_per_s", "Mbit/s", { "speedtest" } },
	[MEASURE_UPLOAD] = { "upload_mbit_per_s", "Mbit/s", { "speedtest" } },
};

const struct measure *measure_named(const char *name)
{
	for (unsigned i = 0; i < MEASURE_COUNT; i++)
		if (strcmp(measures[i].name, name) == 0)
			return &measures[i];
	return NULL;
}
