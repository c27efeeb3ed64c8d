#include "analyzer/series/totals.h"

#include "analyzer/series/mosaic.h"

struct mosaic_totals {
	char *names[INSTRUMENT_COUNT];
	struct mosaic_total totals[INSTRUMENT_COUNT];
	bool observed[INSTRUMENT_COUNT];
};

static bool discard(void *data, struct metric_series *series, size_t count, GError **error)
{
	return true;
}

static int instrument_named(const MosaicTotals *totals, const char *name)
{
	for (int i = 0; i < INSTRUMENT_COUNT; i++)
		if (g_str_equal(totals->names[i], name))
			return i;
	return -1;
}

static void add_up(MosaicTotals *totals, const struct launch *launch, const Store *store)
{
	g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (unsigned i = 0; i < launch->ranks->len; i++) {
		struct rank *rank = launch->ranks->pdata[i];
		g_autoptr(Labels) labels = labels_new(true);

		labels_add(labels, "hostname", "%s", rank->host);
		if (labels->values->len)
			g_hash_table_insert(hosts, g_strdup(labels->values->pdata[0]), rank);
	}
	for (unsigned i = 0; i < store_size(store); i++) {
		const struct series *series = store_at(store, i);
		int instrument = instrument_named(totals, series_name(series));
		const char *host = series_label(series, "hostname");

		if (instrument < 0)
			continue;

		const struct rank *rank = host ? g_hash_table_lookup(hosts, host) : NULL;

		totals->observed[instrument] = true;
		totals->totals[instrument].total += series_value(series);
		if (rank)
			totals->totals[instrument].by_host[rank->host_index] +=
				series_value(series);
	}
}

static bool records_only_calls(const struct launch *launch)
{
	for (unsigned i = 0; i < launch->ranks->len; i++)
		if (g_strcmp0(rank_fact(launch->ranks->pdata[i], "level"), "calls") != 0)
			return false;
	return true;
}

static const char *excuse(const MosaicTotals *totals, const struct launch *launch,
			  enum instrument instrument)
{
	const bool *observed = totals->observed;
	bool p2p = instrument >= P2P_BYTES && instrument <= P2P_TRANSFER_TIME;
	bool of_collectives = instrument < P2P_BYTES;
	enum instrument_need need = instruments[instrument].need;
	bool worked = p2p	       ? observed[P2P_BYTES]
		      : of_collectives ? observed[COLLECTIVE_COUNT]
				       : observed[COLLECTIVE_COUNT] || observed[P2P_BYTES];

	if (totals->totals[instrument].total > 0 || need == NEEDS_NOTHING || !worked)
		return NULL;
	if (records_only_calls(launch))
		return "level calls records neither times nor transfers";
	if (need == NEEDS_TIMES)
		return "no operation has a time: that takes kernel events or network traffic";
	if (!observed[RANK_BYTES])
		return "the run has no network traffic";
	if (need == NEEDS_SIZES)
		return observed[instrument] ? "every fitted latency is 0"
					    : "too few transfer sizes to fit a latency";
	if (of_collectives && !observed[COLLECTIVE_TRANSFER_SIZE])
		return "no collective has network traffic";
	if (p2p && !observed[P2P_TRANSFER_SIZE])
		return "no send has network traffic";
	return NULL;
}

MosaicTotals *mosaic_totals(struct launch *launch, const struct sweep_range *range, GError **error)
{
	g_autoptr(Labels) none = labels_new(true);
	struct series_options options = { .sets[MOSAIC_SERIES] = true,
					  .by_host = true,
					  .labels = none };
	g_autoptr(Producer) producer =
		producer_new(&options, &(struct series_sink){ NULL, discard });

	if (!producer_finish(producer, launch, range, NULL, error))
		return NULL;

	MosaicTotals *totals = g_new0(MosaicTotals, 1);

	for (int i = 0; i < INSTRUMENT_COUNT; i++) {
		totals->names[i] = instrument_total_name(i);
		totals->totals[i].by_host = g_new0(double, launch->hosts);
	}
	add_up(totals, launch, producer_store(producer, MOSAIC_SERIES));
	for (int i = 0; i < INSTRUMENT_COUNT; i++)
		totals->totals[i].not_applicable = excuse(totals, launch, i);
	return totals;
}

void mosaic_totals_free(MosaicTotals *totals)
{
	for (int i = 0; totals && i < INSTRUMENT_COUNT; i++) {
		g_free(totals->names[i]);
		g_free(totals->totals[i].by_host);
	}
	g_free(totals);
}

const struct mosaic_total *mosaic_total(const MosaicTotals *totals, const char *name)
{
	int instrument = instrument_named(totals, name);

	return instrument < 0 ? NULL : &totals->totals[instrument];
}
