/* Finds the training step: the period with which a rank's operations repeat. */
#ifndef ANALYZER_STEPS_H
#define ANALYZER_STEPS_H

#include "analyzer/run/sweep.h"
#include "analyzer/stats/sketch.h"

/* A single pause this long is taken for a checkpoint or the like, not for slowness. */
#define CHECKPOINT_NS 2e9

/* The step times in one stretch of the run. */
struct step_stretch {
	int64_t end_ns; /* of its last step */
	uint64_t steps;
	int64_t total_ns;
};

typedef struct steps {
	uint64_t count; /* 0 if the operations do not repeat */
	struct distribution time;
	GArray *stretches; /* struct step_stretch, at most a few thousand: one a step in a short run
			    */
} Steps;

struct visitor steps_begin(const struct launch *launch);
Steps *steps_end(void *data);
void steps_free(Steps *steps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Steps, steps_free)

#endif
