#include "recorder/writer/transfers.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/proxy.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/rounding.h"

#include <stdlib.h>

struct nt_transfer transfer_row(const struct member *member, const struct pending *pending,
				const struct transfer_progress *progress)
{
	uint64_t end_tick = progress->end_tick ? progress->end_tick : progress->begin_tick;
	uint64_t begin_tick = progress->begin_tick ? progress->begin_tick : end_tick;
	uint32_t done = progress->done;
	struct nt_transfer row = {
		.operation = -1,
		.bytes = progress->bytes,
		.start_ns = clock_time_ns(begin_tick),
		.duration_ns = most(0, clock_span_ns(end_tick - begin_tick)),
		.busy_ns = clock_span_ns(progress->busy),
		.wire_ns = clock_span_ns(progress->wire),
		.peer_wait_ns = clock_span_ns(progress->peer_wait),
		.steps = done,
		.open_steps = most(progress->started, done) - done,
		.ready_steps = most(most(progress->ready, progress->wired), done) - done,
		.wired_steps = most(progress->wired, done) - done,
		.rank = progress->rank,
		.peer = progress->peer,
		.channel = route_channel(progress->route),
		.comm = member->index,
		.is_send = route_is_send(progress->route),
	};

	if (!pending)
		return row;
	row.operation = (pending->leader ? pending->leader : pending)->row.id;
	row.func = pending->leader ? NT_ALL_TO_ALL : pending->row.func;
	row.algo = pending->row.algo;
	row.proto = pending->row.proto;
	row.channels = pending->row.channels;
	return row;
}

bool transfer_fold(struct pending *pending, const struct nt_transfer *row)
{
	struct folded_transfer **link = &pending->transfers, *folded;
	struct nt_transfer *sum;
	int64_t end_ns;

	/* Kept in a fixed order, which compresses better than the order of arrival. */
	while (*link && 2 * (int64_t)(*link)->row.peer + (*link)->row.is_send <
				2 * (int64_t)row->peer + row->is_send)
		link = &(*link)->next;
	if (!*link || (*link)->row.peer != row->peer || (*link)->row.is_send != row->is_send) {
		folded = malloc(sizeof(*folded));
		if (!folded)
			return false;
		*folded = (struct folded_transfer){ *link, *row };
		folded->row.channel = -1;
		*link = folded;
		return true;
	}
	sum = &(*link)->row;
	end_ns = most(sum->start_ns + sum->duration_ns, row->start_ns + row->duration_ns);
	sum->start_ns = least(sum->start_ns, row->start_ns);
	sum->duration_ns = end_ns - sum->start_ns;
	sum->bytes += row->bytes;
	sum->busy_ns += row->busy_ns;
	sum->wire_ns += row->wire_ns;
	sum->peer_wait_ns += row->peer_wait_ns;
	sum->steps += row->steps;
	sum->open_steps += row->open_steps;
	sum->ready_steps += row->ready_steps;
	sum->wired_steps += row->wired_steps;
	return true;
}

void transfer_write(struct lane *lane, enum nt_table_id table, const struct nt_transfer *row)
{
	int64_t end_ns = round_to(row->start_ns + row->duration_ns, HOST_UNIT_NS);
	struct nt_transfer *written = lane_row(lane, table, end_ns);

	if (!written)
		return;
	*written = *row;
	written->start_ns = round_to(row->start_ns, HOST_UNIT_NS);
	written->duration_ns = end_ns - written->start_ns;
	written->busy_ns = round_to(row->busy_ns, WIRE_UNIT_NS);
	written->wire_ns = round_to(row->wire_ns, WIRE_UNIT_NS);
	written->peer_wait_ns = round_to(row->peer_wait_ns, HOST_UNIT_NS);
}
