/* Names the cause of a launch's hang or slowdown. */
#ifndef ANALYZER_DIAGNOSE_H
#define ANALYZER_DIAGNOSE_H

#include "analyzer/diagnose/finding.h"
#include "analyzer/stats/steps.h"

/* Where some like ranks stood when a hung launch ended. */
struct standing {
	GPtrArray *ranks;    /* struct rank */
	char *last_finished; /* in words, or NULL */
	char *waits_in;	     /* likewise */
	bool at_fault;
};

typedef struct diagnosis {
	const struct launch *launch;
	GPtrArray *findings;  /* struct finding, worst first */
	GPtrArray *standings; /* struct standing; none unless it hung */
	int64_t hang_ns;      /* when progress stopped; 0 unless it hung */
	GPtrArray *notes;     /* what these traces cannot tell, as sentences */
	Steps *steps;
	double clock_error_ns; /* NaN if some hosts' clocks could not be tied */
} Diagnosis;

Diagnosis *diagnose(struct launch *launch, const struct sweep_range *range, GError **error);
void diagnosis_free(Diagnosis *diagnosis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnosis, diagnosis_free)

#endif
