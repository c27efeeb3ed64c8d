#include "recorder/writer/totals.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/rounding.h"

static int size_class(uint64_t bytes)
{
	return bytes ? 64 - __builtin_clzll(bytes) : 0;
}

static bool same_channel(const void *row, const void *key)
{
	const struct nt_channel *a = row, *b = key;

	return a->comm == b->comm && a->rank == b->rank && a->peer == b->peer &&
	       a->channel == b->channel &&
	       size_class(a->fastest_bytes) == size_class(b->fastest_bytes);
}

void total_channel(struct lane *lane, const struct nt_transfer *row,
		   const struct transfer_progress *progress)
{
	int64_t end_ns = round_to(row->start_ns + row->duration_ns, HOST_UNIT_NS);
	struct nt_channel *sum, key = {
		.fastest_ns = clock_span_ns(progress->fastest),
		.fastest_bytes = progress->fastest_bytes,
		.rank = row->rank,
		.peer = row->peer,
		.comm = row->comm,
		.channel = row->channel,
	};
	uint64_t hash =
		((((uint64_t)key.comm * 4099 + key.rank) * 4099 + key.peer) * 67 + key.channel) *
			67 +
		size_class(key.fastest_bytes);

	sum = lane_total(lane, NT_CHANNELS, end_ns, hash, &key, same_channel);
	if (!sum)
		return;
	sum->steps += row->steps;
	sum->bytes += row->bytes;
	sum->wire_ns += row->wire_ns;
	sum->end_ns = most(sum->end_ns, end_ns);
	if (key.fastest_ns < sum->fastest_ns) {
		sum->fastest_ns = key.fastest_ns;
		sum->fastest_bytes = key.fastest_bytes;
	}
}

static struct nt_messages message_row(const struct pending *message)
{
	return (struct nt_messages){
		.last_exchange = message->leader->exchange_seq,
		.peer = message->row.peer,
		.comm = message->row.comm,
		.is_send = message->row.func == NT_SEND,
	};
}

static void add_message(struct nt_messages *sum, const struct pending *message, int64_t end_ns)
{
	sum->count++;
	sum->bytes += message->row.count * nt_type_size(message->row.type);
	sum->last_exchange = most(sum->last_exchange, message->leader->exchange_seq);
	sum->end_ns = most(sum->end_ns, round_to(end_ns, HOST_UNIT_NS));
}

static bool same_peer(const void *row, const void *key)
{
	const struct nt_messages *a = row, *b = key;

	return a->comm == b->comm && a->peer == b->peer && a->is_send == b->is_send &&
	       a->last_exchange / NT_EXCHANGE_WINDOW == b->last_exchange / NT_EXCHANGE_WINDOW;
}

void total_message(const struct pending *message, int64_t end_ns)
{
	struct nt_messages *sum, key = message_row(message);
	uint64_t hash =
		((key.last_exchange / NT_EXCHANGE_WINDOW * 4099 + key.comm) * 65537 + key.peer) *
			2 +
		key.is_send;

	sum = lane_total(message->member->lane, NT_MESSAGES, end_ns, hash, &key, same_peer);
	if (sum)
		add_message(sum, message, end_ns);
}

void list_message(const struct pending *message, enum nt_table_id table, enum nt_status status)
{
	struct nt_messages *row = lane_row(message->member->lane, table, message->row.issue_ns);

	if (!row)
		return;
	*row = message_row(message);
	row->status = status;
	add_message(row, message, message->leader->row.issue_ns);
}
