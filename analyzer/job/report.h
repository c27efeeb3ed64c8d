/* The job report of one launch. NaN is "not measured". */
#ifndef ANALYZER_JOB_REPORT_H
#define ANALYZER_JOB_REPORT_H

#include "analyzer/context/gpus.h"
#include "analyzer/context/machines.h"
#include "analyzer/stats/stats.h"

struct report_device {
	const struct gpu_summary *gpu;
	int index;	  /* on its host; -1 if not known */
	const char *name; /* or NULL */
	GArray *ranks;	  /* int: those that used it */
	bool shared;	  /* another launch had it at the same time */
};

typedef struct report {
	const struct launch *launch;
	const char *user, *account, *program; /* or NULL */
	int64_t start_ns, end_ns;	      /* aligned */
	unsigned nodes, gpu_count;	      /* with the GPUs of ranks that do not name theirs */
	bool finished;	 /* it ran to its own end: it was not killed, and does not still run */
	int exit_status; /* the highest, as a shell gives it; -1 if not known */
	char *ending;	 /* in words */

	double energy_wh, power_w;		   /* summed over the GPUs */
	double sm_utilization, memory_utilization; /* percent, the mean of the GPUs */
	double max_memory_bytes;		   /* of any one GPU */
	/* Of the ranks' time from NCCL's start to its end. Waiting is a part of communicating. */
	double communicating_share, waiting_share;

	GArray *devices;     /* struct report_device, by host and index */
	GPtrArray *gpus;     /* what those point to */
	GPtrArray *machines; /* struct machine */
	GPtrArray *notes;    /* why something is not measured, as sentences */
} Report;

/* `stats` are those of the same launch and range; NULL for a launch without ranks. */
Report *report_compute(const struct launch *launch, const struct sweep_range *range,
		       const Stats *stats, GError **error);
/* Orders pointers to devices: lost, uncorrected errors, throttled, corrected errors, shared, idle.
 */
int devices_worst_first(const void *a, const void *b);

void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

#endif
