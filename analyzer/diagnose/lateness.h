/* Finds the ranks that lastingly keep their peers waiting. */
#ifndef ANALYZER_LATENESS_H
#define ANALYZER_LATENESS_H

#include "analyzer/diagnose/spell.h"
#include "analyzer/diagnose/timeline.h"
#include "analyzer/stats/steps.h"

/* Of a step, the least that counts; and the fewest steps over which it must last. */
#define LEAST_SHARE 0.02
enum { FEWEST_PERIODS = 4 };

/* The windows, regrouped so that each period holds whole steps. */
typedef struct periods {
	const Timelines *timelines;
	unsigned count;
	unsigned edges[WINDOWS + 1];
	uint64_t steps[WINDOWS];   /* in each; 0 if there are none */
	double paused_ns[WINDOWS]; /* the longest that a rank paused in it, as for a checkpoint */
	uint64_t step_count;
	double step_ns; /* NaN without steps */
} Periods;

void periods_make(Periods *periods, const Timelines *timelines, const Steps *steps);
int64_t period_start_ns(const Periods *periods, unsigned period);
/* Without its pause. */
double periods_length_ns(const Periods *periods, const struct spell *spell);
double period_length_ns(const Periods *periods, unsigned period);

/* The periods that lie wholly between two times. */
struct spell periods_within(const Periods *periods, int64_t from_ns, int64_t to_ns);

/* As shares of the period. Own time leaves out rare long pauses, such as checkpoints. */
double own_share(const Periods *periods, const struct timeline *timeline, unsigned period);

/* Time in a lost operation would look like the rank's own. */
bool has_all_its_times(const struct rank *rank);

struct laggard {
	const struct rank *rank;
	const struct comm *comm; /* where it shows best; NULL for a pipeline stage */
	int comm_rank;
	struct spell spell; /* in periods; its level is the share of the time that is lost */
	struct spell seen;  /* the periods that could be compared */
	double lost_ns;
	bool waits_elsewhere;
	bool by_issue_times;
	bool in_every_layer; /* the communicator is used all through a step, as for tensor
				parallelism */
	bool serves; /* it is late mostly with broadcasts of its own: a server that awaits requests
		      */
};

static inline bool lags_from_the_start(const struct laggard *laggard)
{
	return laggard->spell.first < laggard->seen.first + 2;
}

/* Those slower than like members of a communicator. They append struct laggard. */
void laggards_by_gpu_times(const Periods *periods, const struct comm *comm, const unsigned *roles,
			   GArray *laggards);
void laggards_by_issue_times(const Periods *periods, const struct comm *comm, const unsigned *roles,
			     GArray *laggards);

/* By rank: the directions in which it regularly exchanges messages, which differ between a
 * pipeline's first, middle and last stages. */
unsigned *pipeline_roles(const Timelines *timelines, const Steps *steps);
bool has_one_role(const struct comm *comm, const unsigned *roles);

#endif
