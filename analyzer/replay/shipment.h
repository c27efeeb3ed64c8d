/* One launch on its way out: its labels, its findings, and how much of it there is. */
#ifndef ANALYZER_REPLAY_SHIPMENT_H
#define ANALYZER_REPLAY_SHIPMENT_H

#include "analyzer/replay/ledger.h"
#include "analyzer/run/scope.h"
#include "analyzer/series/producer.h"

/* What holds for every launch. */
struct shipping {
	struct series_options series; /* `labels` are the user's, or NULL */
	const char *run;	      /* the user's name for it, or NULL */
};

typedef struct shipment {
	char *launch_id, *run;
	Labels *labels; /* `run` among them */
	struct series_options options;
	int64_t start_ms, end_ms; /* as stamped */
	struct diagnosis *diagnosis;
	unsigned series;
	uint64_t samples;
	Ledger *ledger; /* NULL unless it is to be verified */
	char *link;	/* to Grafana, or NULL */

	struct launch *launch; /* these two change while a job is followed */
	struct sweep_range range;
} Shipment;

/* `alone` says that the run has no other launch, which could otherwise get the same name. */
Shipment *shipment_new(const struct shipping *shipping, struct launch *launch,
		       const struct sweep_range *range, bool alone);
void shipment_free(void *shipment);

/* The launches that ran in their ranges, oldest first; an error if there is none. */
GPtrArray *shipments_of(const struct shipping *shipping, const Scope *scope, GError **error);

/* Produces what is left of the launch, diagnosing it first if our own series are wanted. */
bool shipment_finish(Shipment *shipment, Producer *producer, GError **error);

#endif
