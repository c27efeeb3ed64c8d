/* Everything that the page shows, as data. */
#ifndef ANALYZER_PAGE_POSTMORTEM_H
#define ANALYZER_PAGE_POSTMORTEM_H

#include "analyzer/check/verdict.h"
#include "analyzer/job/report.h"
#include "analyzer/page/heat.h"
#include "analyzer/page/matrix.h"
#include "analyzer/page/moments.h"
#include "analyzer/page/speeds.h"
#include "analyzer/page/trends.h"
#include "analyzer/run/scope.h"

/* Each collective or message once. */
struct function_total {
	uint64_t count, bytes;
};

/* One launch. */
struct chapter {
	struct launch *launch;
	const struct sweep_range *range;
	Diagnosis *diagnosis;
	const struct finding *worst; /* NULL if there is none above "info" */

	/* The rest is empty in a chapter that has only its findings. */
	Stats *stats;
	Report *report;
	struct period period;
	bool names_hosts; /* other tools' dumps do not */
	uint64_t bytes;	  /* summed over the ranks */
	struct function_total functions[NT_FUNC_COUNT];
	struct heat *heat;
	struct moments *moments; /* NULL unless it hung */
	struct matrix *matrix;
	GPtrArray *speeds;
	struct trends *trends;
	GPtrArray *gaps; /* what is missing from the trace, as borrowed sentences */
};

typedef struct postmortem {
	GPtrArray *chapters;	     /* newest first */
	const struct chapter *first; /* the newest of those with the worst finding, or NULL */
	const char *profile_name;    /* these three are NULL without a profile */
	const Profile *profile;
	Verdict *checks;
	const GPtrArray *warnings;
	bool is_part; /* --from or --to was given */
} Postmortem;

Postmortem *postmortem_new(const Scope *scope, const Profile *profile, const char *profile_name,
			   GError **error);
void postmortem_free(Postmortem *postmortem);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Postmortem, postmortem_free)

#endif
