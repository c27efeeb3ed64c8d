/* What was sent for one launch, summed up by metric and hour, and the check that a store has it.
 * Some stores drop samples and still answer 204, so only reading back proves anything. */
#ifndef ANALYZER_REPLAY_LEDGER_H
#define ANALYZER_REPLAY_LEDGER_H

#include "analyzer/replay/query.h"
#include "formats/metrics/series.h"

struct ledger_sums {
	double samples, series;
	double total; /* of each counter's last value; 0 for gauges */
};

struct ledger_entry {
	const char *metric;
	int64_t first_ms, last_ms;
	struct ledger_sums sent, found;
};

typedef struct ledger Ledger;

Ledger *ledger_new(void);
void ledger_free(Ledger *ledger);

/* Series are told apart by the address of their labels. */
void ledger_add(Ledger *ledger, const struct metric_series *series, size_t count);

/* Appends to `missing` each struct ledger_entry that the store still lacks some of at `deadline`,
 * a g_get_monotonic_time(). `labels` are the ones that all the series share. */
bool ledger_verify(Ledger *ledger, const struct query_server *server, const Labels *labels,
		   int64_t deadline, GArray *missing, GError **error);

#endif
