#include "analyzer/run/traffic.h"

#include "analyzer/run/handover.h"
#include "analyzer/run/meetings.h"

#include <string.h>

struct traffic {
	struct traffic *next;
	struct nt_frame frame;
	uint64_t rows[];
};

static bool visitor_wants(const struct visitor *visitor, unsigned table)
{
	return (table == NT_TRANSFERS && visitor->transfers) ||
	       (table == NT_MESSAGES && visitor->messages) ||
	       (table == NT_CHANNELS && visitor->channels) ||
	       (table == NT_HEARTBEATS && visitor->heartbeat);
}

bool audience_wants(const struct audience *audience, unsigned table)
{
	for (size_t v = 0; v < audience->count; v++)
		if (visitor_wants(&audience->visitors[v], table))
			return true;
	return false;
}

static int64_t align(const struct clock_model *model, int64_t *ns)
{
	return *ns = clock_aligned(model, CLAMP(*ns, 0, INT64_MAX / 4));
}

/* Returns the time at which the row counts. */
static int64_t align_row(const struct clock_model *model, unsigned table, void *row)
{
	struct nt_transfer *transfer = row;
	struct nt_heartbeat *heartbeat = row;

	switch (table) {
	case NT_TRANSFERS:
		transfer->duration_ns = CLAMP(transfer->duration_ns, 0, INT64_MAX / 4);
		return align(model, &transfer->start_ns) + transfer->duration_ns;
	case NT_MESSAGES:
		return align(model, &((struct nt_messages *)row)->end_ns);
	case NT_CHANNELS:
		return align(model, &((struct nt_channel *)row)->end_ns);
	default:
		if (heartbeat->last_activity_ns)
			align(model, &heartbeat->last_activity_ns);
		return align(model, &heartbeat->time_ns);
	}
}

void traffic_deliver(const struct audience *audience, const struct rank *rank,
		     const struct clock_model *model, unsigned table, void *rows, size_t count)
{
	size_t size = nt_table(table)->row_size, kept = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t time_ns = align_row(model, table, (char *)rows + i * size);

		if ((time_ns < audience->range->from_ns && table != NT_HEARTBEATS) ||
		    time_ns > audience->range->to_ns)
			continue;
		if (kept++ != i)
			memcpy((char *)rows + (kept - 1) * size, (char *)rows + i * size, size);
	}
	if (table == NT_MESSAGES && audience->mailbag)
		kept = mailbag_take(audience->mailbag, rank, rows, kept);
	for (const struct visitor *visitor = audience->visitors;
	     kept && visitor < audience->visitors + audience->count; visitor++) {
		if (!visitor_wants(visitor, table))
			continue;
		if (table == NT_TRANSFERS)
			visitor->transfers(visitor->data, rank, rows, kept);
		else if (table == NT_MESSAGES)
			visitor->messages(visitor->data, rank, rows, kept);
		else if (table == NT_CHANNELS)
			visitor->channels(visitor->data, rank, rows, kept);
		for (size_t i = 0; table == NT_HEARTBEATS && i < kept; i++)
			visitor->heartbeat(visitor->data, rank,
					   (const struct nt_heartbeat *)rows + i);
	}
}

void traffic_hold(struct traffic **held, const struct nt_frame *frame, const void *rows)
{
	size_t size = frame->rows * nt_table(frame->table)->row_size;

	while (*held)
		held = &(*held)->next;
	*held = g_malloc(sizeof(**held) + size);
	**held = (struct traffic){ .frame = *frame };
	memcpy((*held)->rows, rows, size);
}

void traffic_release(struct traffic **held, const struct audience *audience,
		     const struct rank *rank, const struct clock_model *model, int64_t before_ns)
{
	for (struct traffic *block;
	     (block = *held) && align(model, &(int64_t){ block->frame.ceiling_ns }) < before_ns;) {
		traffic_deliver(audience, rank, model, block->frame.table, block->rows,
				block->frame.rows);
		*held = block->next;
		g_free(block);
	}
}

size_t traffic_size(const struct traffic *held)
{
	size_t size = 0;

	for (; held; held = held->next)
		size += held->frame.rows * nt_table(held->frame.table)->row_size;
	return size;
}

void traffic_discard(struct traffic *held)
{
	for (struct traffic *next; held; held = next) {
		next = held->next;
		g_free(held);
	}
}

void traffic_deliver_open(const struct audience *audience, const struct rank *rank,
			  const struct clock_model *model, struct meetings *meetings)
{
	g_autoptr(GArray) transfers = g_array_copy(rank->open_transfers);
	g_autoptr(GArray) messages = g_array_copy(rank->open_messages);

	/* A hung all-to-all can look finished to a rank on its own. */
	for (unsigned i = 0; i < messages->len; i++) {
		struct nt_messages *row = &g_array_index(messages, struct nt_messages, i);
		const struct membership *membership = rank_membership(rank, row->comm);

		if (row->status < NT_CALLED && membership &&
		    meetings_exchange_is_stuck(meetings, membership->comm, row->last_exchange))
			row->status = NT_RUNNING;
	}
	traffic_deliver(audience, rank, model, NT_TRANSFERS, transfers->data, transfers->len);
	traffic_deliver(audience, rank, model, NT_MESSAGES, messages->data, messages->len);
}
