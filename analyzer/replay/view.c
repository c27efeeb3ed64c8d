#include "analyzer/replay/view.h"

#include "analyzer/text/json.h"
#include "analyzer/text/table.h"
#include "analyzer/text/units.h"

#include <inttypes.h>

enum { SHORTFALLS_SHOWN = 10 };

static void print_shipments(const GPtrArray *shipments)
{
	g_autoptr(Table) table = table_new("run|from|to|>series|>samples");

	for (unsigned i = 0; i < shipments->len; i++) {
		const Shipment *shipment = shipments->pdata[i];

		table_cell(table, "%s", shipment->run);
		table_cell(table, "%s", text_time(shipment->start_ms * NS_PER_MS).text);
		table_cell(table, "%s", text_time(shipment->end_ms * NS_PER_MS).text);
		table_cell(table, "%u", shipment->series);
		table_cell(table, "%" PRIu64, shipment->samples);
	}
	table_print(table);
}

static void print_missing(const GArray *missing)
{
	g_autoptr(Table) table =
		table_new("run|metric|from|>samples sent|>found|>total sent|>found");

	for (unsigned i = 0; i < MIN(missing->len, SHORTFALLS_SHOWN); i++) {
		const struct shortfall *shortfall = &g_array_index(missing, struct shortfall, i);
		const struct ledger_entry *entry = &shortfall->entry;

		table_cell(table, "%s", shortfall->shipment->run);
		table_cell(table, "%s", entry->metric);
		table_cell(table, "%s", text_time(entry->first_ms * NS_PER_MS).text);
		table_cell(table, "%.0f", entry->sent.samples);
		table_cell(table, "%.0f", entry->found.samples);
		table_cell(table, "%.6g", entry->sent.total);
		table_cell(table, "%.6g", entry->found.total);
	}
	text_line("Data is missing from the store:");
	table_print(table);
	if (missing->len > SHORTFALLS_SHOWN)
		text_line("... and %u more; --json lists them all.",
			  missing->len - SHORTFALLS_SHOWN);
	text_line("A store may drop what is older than its retention, and still report success. "
		  "Raise the retention, or use --now.");
}

void replay_print(const Replay *replay)
{
	g_autofree char *url = url_shown(replay->delivery.url);

	if (replay->options->kafka.brokers)
		text_line("%s %" PRIu64 " messages to Kafka at %s",
			  replay->options->dry_run ? "Would send" : "Sent", replay->kafka_messages,
			  replay->options->kafka.brokers);
	if (replay->options->only_kafka)
		return;
	print_shipments(replay->shipments);
	text_line("%s %u series and %" PRIu64 " samples to %s",
		  replay->options->dry_run ? "Would send" : "Sent", replay_series(replay),
		  replay_samples(replay), url);
	if (replay->delivery.already_stored)
		text_line("The store already had %" PRIu64 " of them.",
			  replay->delivery.already_stored);
	if (replay->missing && replay->missing->len)
		print_missing(replay->missing);
	else if (replay->missing)
		text_line("Verified: all of it reads back.");
	for (unsigned i = 0; i < replay->shipments->len; i++) {
		const Shipment *shipment = replay->shipments->pdata[i];

		if (shipment->link)
			text_line("Dashboards: %s", shipment->link);
	}
}

static json_t *sums_json(const struct ledger_sums *sums)
{
	return json_pack("{sI sI so}", "samples", (json_int_t)sums->samples, "series",
			 (json_int_t)sums->series, "total", json_measured(sums->total));
}

static json_t *shortfall_json(const struct shortfall *shortfall)
{
	const struct ledger_entry *entry = &shortfall->entry;

	return json_pack("{so ss so so so so}", "run", json_text(shortfall->shipment->run),
			 "metric", entry->metric, "start", json_time(entry->first_ms * NS_PER_MS),
			 "end", json_time(entry->last_ms * NS_PER_MS), "sent",
			 sums_json(&entry->sent), "found", sums_json(&entry->found));
}

static json_t *shipment_json(const Shipment *shipment)
{
	return json_pack("{so so so so sI sI so}", "launch", json_text(shipment->launch_id), "run",
			 json_text(shipment->run), "start",
			 json_time(shipment->start_ms * NS_PER_MS), "end",
			 json_time(shipment->end_ms * NS_PER_MS), "series",
			 (json_int_t)shipment->series, "samples", (json_int_t)shipment->samples,
			 "dashboard_url", json_text(shipment->link));
}

json_t *replay_json(const Replay *replay)
{
	g_autofree char *url = url_shown(replay->delivery.url);
	json_t *launches = json_array(), *missing = json_array();

	for (unsigned i = 0; i < replay->shipments->len; i++)
		json_array_append_new(launches, shipment_json(replay->shipments->pdata[i]));
	for (unsigned i = 0; replay->missing && i < replay->missing->len; i++)
		json_array_append_new(missing, shortfall_json(&g_array_index(replay->missing,
									     struct shortfall, i)));
	return json_pack(
		"{so sI sb sI sI sI sI so so so}", "url",
		json_text(replay->options->only_kafka ? NULL : url), "kafka_messages",
		(json_int_t)replay->kafka_messages, "dry_run", replay->options->dry_run, "series",
		(json_int_t)replay_series(replay), "samples", (json_int_t)replay_samples(replay),
		"requests", (json_int_t)replay->delivery.requests, "already_stored",
		(json_int_t)replay->delivery.already_stored, "launches", launches, "verified",
		replay->missing ? json_boolean(!replay->missing->len) : json_null(), "missing",
		missing);
}
