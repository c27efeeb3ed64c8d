/* Sends a run to a metrics store. */
#ifndef ANALYZER_REPLAY_REPLAY_H
#define ANALYZER_REPLAY_REPLAY_H

#include "analyzer/replay/delivery.h"
#include "analyzer/replay/options.h"

typedef struct replay {
	ReplayOptions *options;
	struct delivery delivery;
	GPtrArray *shipments; /* oldest first */
	uint64_t kafka_messages;
	GArray *missing; /* struct shortfall; NULL unless it was read back */
} Replay;

struct shortfall {
	const Shipment *shipment;
	struct ledger_entry entry;
};

Replay *replay_new(ReplayOptions *options);
void replay_free(Replay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

/* Opens the run and settles its times. */
bool replay_open(Replay *replay, GError **error);

/* Counts the series without sending any, and fails if they are too many. Only for a dry run is
 * the count sure to be whole. */
bool replay_count(Replay *replay, GError **error);

bool replay_send(Replay *replay, GError **error);
bool replay_verify(Replay *replay, GError **error);

unsigned replay_series(const Replay *replay);
uint64_t replay_samples(const Replay *replay);

/* Takes a shipment's slices to the store or, if it only counts, nowhere. */
struct courier {
	Replay *replay;
	Shipment *shipment;
	Producer *producer;
	bool only_counts;
};

struct courier *courier_new(Replay *replay, Shipment *shipment, bool only_counts);
void courier_free(struct courier *courier);

#endif
