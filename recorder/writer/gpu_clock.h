/* Maps a GPU's timer to its host's clock. A stamp is noticed only after it is taken, so the true
 * mapping lies just under the lowest of (noticed - stamp): a line along that lower envelope. */
#ifndef REC_GPU_CLOCK_H
#define REC_GPU_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

enum { GPU_CLOCK_POINTS = 128 };

struct gpu_clock {
	struct gpu_point {
		int64_t gpu_ns, lag_ns;
	} points[GPU_CLOCK_POINTS]; /* the lowest of each stretch of time, oldest first */
	unsigned count;
	bool fitted;
	int64_t at_gpu_ns, offset_ns;
	double drift;
};

void gpu_clock_observe(struct gpu_clock *clock, int64_t gpu_ns, int64_t noticed_ns);
void gpu_clock_fit(struct gpu_clock *clock);

/* These two need a fitted clock. */
int64_t gpu_clock_to_host(const struct gpu_clock *clock, int64_t gpu_ns);

/* How far the clocks may have drifted unseen by the host time `host_ns`. */
int64_t gpu_clock_doubt_ns(const struct gpu_clock *clock, int64_t host_ns);

#endif
