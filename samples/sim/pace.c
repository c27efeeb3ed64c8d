#include "samples/sim/pace.h"

#include "samples/sim/random.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EARLIEST_START_NS = 200 * MS, LONGEST_NAP_NS = 5 * MS };

static struct {
	const struct job *job;
	struct skew skew;
	int64_t uptime, now;
	int64_t period, next_flush, last_flush;
	bool plugin_writes;
} pace;

static void set_clock(int64_t time)
{
	pace.now = time;
	machine_set_time(pace.uptime + skewed(pace.skew, time));
}

int64_t pace_begin(const struct job *job, int rank, int64_t last_flush)
{
	uint64_t key = mix(job->seed, host_of(job, rank));

	pace.job = job;
	pace.skew = host_skew(job, host_of(job, rank));
	pace.uptime = (4000 + 1e5 * uniform(key)) * SECOND;
	/* A full interval even on a clock that runs slow. */
	pace.period = flush_interval() * (1 + job->host_drift * 1e-6) + 10;
	pace.last_flush = last_flush;
	pace.plugin_writes = !job->profiler.plugin || strstr(job->profiler.plugin, "-ncclrec");

	int64_t phase = happens(last_flush) ? later(last_flush - EARLIEST_START_NS, 0)
					    : (int64_t)(mix(key, rank) >> 1);
	int64_t start = EARLIEST_START_NS + phase % least(pace.period, SECOND + 2 * MS);

	pace.next_flush = start + pace.period;
	machine_simulate_time(job->start_ns - pace.uptime);
	set_clock(start);
	return start;
}

static void keep_to_real_time(int64_t time)
{
	for (int64_t real; (real = real_time(CLOCK_REALTIME) - pace.job->start_ns) < time;) {
		set_clock(later(real, pace.now));
		real_sleep(least(time - real, LONGEST_NAP_NS));
	}
}

static void flush_at(int64_t time)
{
	if (pace.job->real_time)
		keep_to_real_time(time - MS);

	int64_t size = trace_size();

	set_clock(later(time, pace.now));
	if (pace.plugin_writes)
		pace.plugin_writes = await_trace_growth(size, pace.period + 5LL * SECOND);
}

void pace_advance(int64_t time)
{
	for (; pace.next_flush <= time; pace.next_flush += pace.period)
		flush_at(pace.next_flush);
	if (pace.job->real_time)
		keep_to_real_time(time);
	if (time > pace.now)
		set_clock(time);
}

void pace_die(void)
{
	pace_advance(pace.last_flush);
	if (pace.next_flush - pace.period != pace.last_flush)
		flush_at(pace.last_flush);
	/* A flush may be several writes. */
	while (await_trace_growth(trace_size(), 3 * MS))
		;
	raise(SIGKILL);
	abort();
}
