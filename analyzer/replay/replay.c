#include "analyzer/replay/replay.h"

#include "analyzer/cli/selected_scope.h"
#include "analyzer/context/imported_launch.h"
#include "analyzer/replay/resume.h"
#include "analyzer/text/progress.h"
#include "analyzer/text/units.h"

enum { VERIFY_PATIENCE_S = 20 };

Replay *replay_new(ReplayOptions *options)
{
	Replay *replay = g_new0(Replay, 1);

	replay->options = options;
	replay->delivery =
		(struct delivery){ options->write_url,
				   { http_new(&options->store_credentials), options->query_url } };
	replay->shipments = g_ptr_array_new_with_free_func(shipment_free);
	return replay;
}

void replay_free(Replay *replay)
{
	if (!replay)
		return;
	http_free(replay->delivery.store.http);
	g_clear_pointer(&replay->shipments, g_ptr_array_unref);
	g_clear_pointer(&replay->missing, g_array_unref);
	g_free(replay);
}

unsigned replay_series(const Replay *replay)
{
	unsigned series = 0;

	for (unsigned i = 0; i < replay->shipments->len; i++)
		series += ((const Shipment *)replay->shipments->pdata[i])->series;
	return series;
}

uint64_t replay_samples(const Replay *replay)
{
	uint64_t samples = 0;

	for (unsigned i = 0; i < replay->shipments->len; i++)
		samples += ((const Shipment *)replay->shipments->pdata[i])->samples;
	return samples;
}

static bool within_limit(const Replay *replay, bool counted_all, GError **error)
{
	const ReplayOptions *options = replay->options;

	if (replay_series(replay) <= options->max_series)
		return true;
	return fail(
		error, "%s: %s%u series, more than --max-series %u; %s", options->paths[0],
		counted_all ? "" : "at least ", replay_series(replay), options->max_series,
		options->shipping.series.by_host
			? "even with --by-host, so choose a --set or a --launch, or raise the limit"
			: "aggregate them with --by-host, or raise the limit");
}

/* Counting to the end would read the run once more. Sending checks the limit too, in case. */
static bool is_safely_within_limit(const Replay *replay, const Shipment *shipment, unsigned before)
{
	return shipment->series <= before + before / 10 &&
	       replay_series(replay) <= replay->options->max_series / 2;
}

static bool carry(void *data, struct metric_series *series, size_t count, GError **error)
{
	struct courier *courier = data;
	Shipment *shipment = courier->shipment;
	Replay *replay = courier->replay;
	unsigned before = shipment->series;

	shipment->series = MAX(shipment->series, producer_series(courier->producer));
	shipment->samples = producer_samples(courier->producer);
	if (!replay->options->dry_run && !within_limit(replay, false, error))
		return false;
	if (courier->only_counts)
		return replay->options->dry_run ||
		       !is_safely_within_limit(replay, shipment, before);
	if (shipment->ledger)
		ledger_add(shipment->ledger, series, count);
	return delivery_send(&replay->delivery, shipment->labels, series, count, error);
}

/* Samples at a second interval would fall between those that the store has. */
static void keep_followed_interval(const Replay *replay, Shipment *shipment)
{
	struct series_options *options = &shipment->options;

	if (!options->interval_ns && options->sets[OWN_SERIES] &&
	    resume_was_followed(&replay->delivery.store, shipment->labels, shipment->start_ms,
				shipment->end_ms))
		options->interval_ns = FOLLOWING_INTERVAL_NS;
}

struct courier *courier_new(Replay *replay, Shipment *shipment, bool only_counts)
{
	struct courier *courier = g_new(struct courier, 1);

	if (!only_counts)
		keep_followed_interval(replay, shipment);
	if (replay->options->verify && !only_counts)
		shipment->ledger = ledger_new();
	*courier = (struct courier){ replay, shipment,
				     producer_new(&shipment->options,
						  &(struct series_sink){ courier, carry }),
				     only_counts };
	return courier;
}

void courier_free(struct courier *courier)
{
	if (courier)
		producer_free(courier->producer);
	g_free(courier);
}

static int64_t latest_end_ms(const GPtrArray *shipments)
{
	int64_t end_ms = INT64_MIN;

	for (unsigned i = 0; i < shipments->len; i++)
		end_ms = MAX(end_ms, ((const Shipment *)shipments->pdata[i])->end_ms);
	return end_ms;
}

static bool load_shipments(Replay *replay, GError **error)
{
	g_autofree Scope *scope = selected_scope(&replay->options->selection);

	g_ptr_array_unref(replay->shipments);
	replay->shipments = shipments_of(&replay->options->shipping, scope, error);
	return replay->shipments;
}

bool replay_open(Replay *replay, GError **error)
{
	ReplayOptions *options = replay->options;

	if (!selection_open(&options->selection, options->paths, ALL_LAUNCHES, error))
		return false;
	if (!options->selection.launches->len && launch_of_imported_samples(options->selection.run))
		g_ptr_array_extend(options->selection.launches, options->selection.run->launches,
				   NULL, NULL);
	if (!load_shipments(replay, error))
		return false;

	int64_t ahead_ms = latest_end_ms(replay->shipments) - g_get_real_time() / 1000;

	/* It is the stale markers that come now, so that there is nothing to wait for. */
	if (options->now) {
		options->shipping.series.shift_ms = -ahead_ms - STALE_AFTER_NS / NS_PER_MS;
		return load_shipments(replay, error);
	}
	if (ahead_ms + STALE_AFTER_NS / NS_PER_MS >= LONGEST_WAIT_MS)
		return fail(error,
			    "%s: the run ends %s in the future, and such samples can make a store "
			    "refuse present ones; check the clocks, or use --now",
			    options->paths[0], text_duration(ahead_ms * 1e6).text);
	return true;
}

static bool ship_all(Replay *replay, bool only_counts, GError **error)
{
	for (unsigned i = 0; i < replay->shipments->len; i++) {
		struct courier *courier =
			courier_new(replay, replay->shipments->pdata[i], only_counts);
		g_autoptr(GError) trouble = NULL; /* none where counting stopped early */

		shipment_finish(courier->shipment, courier->producer, &trouble);
		courier_free(courier);
		if (trouble)
			return fail(error, "%s", trouble->message);
	}
	return true;
}

bool replay_count(Replay *replay, GError **error)
{
	return ship_all(replay, true, error) && within_limit(replay, true, error);
}

bool replay_send(Replay *replay, GError **error)
{
	return ship_all(replay, false, error);
}

bool replay_verify(Replay *replay, GError **error)
{
	G_GNUC_UNUSED g_autoptr(ProgressTimer) timer = progress_timer_new("Reading it back");
	int64_t deadline = g_get_monotonic_time() + VERIFY_PATIENCE_S * G_USEC_PER_SEC;

	replay->missing = g_array_new(FALSE, FALSE, sizeof(struct shortfall));
	for (unsigned i = 0; i < replay->shipments->len; i++) {
		const Shipment *shipment = replay->shipments->pdata[i];
		g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct ledger_entry));

		if (!ledger_verify(shipment->ledger, &replay->delivery.store, shipment->labels,
				   deadline, entries, error))
			return false;
		for (unsigned j = 0; j < entries->len; j++) {
			struct shortfall shortfall = {
				shipment, g_array_index(entries, struct ledger_entry, j)
			};

			g_array_append_val(replay->missing, shortfall);
		}
	}
	return true;
}
