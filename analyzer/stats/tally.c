#include "analyzer/stats/tally.h"

#include <math.h>

void tally_add(struct tally *tally, const struct meeting *meeting, uint64_t size)
{
	int64_t transfer_ns = meeting_transfer_ns(meeting), wait_ns;

	tally->min_size = MIN(tally->min_size, size);
	tally->max_size = MAX(tally->max_size, size);
	if (!meeting_happened(meeting)) {
		tally->unfinished++;
		return;
	}
	tally->count++;
	tally->bytes += size;
	if (meeting->timed)
		sketch_add(&tally->time, meeting->longest_ns);
	if (transfer_ns <= 0)
		return;
	sketch_add(&tally->transfer, transfer_ns);
	tally->transferred_bytes += size;
	tally->lower_bound |= meeting->end_is_early;
	wait_ns = meeting->aligned ? meeting->start.ns - meeting->first_start_ns
				   : meeting->longest_ns - meeting->shortest_ns;
	if (meeting->timed > 1)
		sketch_add(&tally->wait, wait_ns);
}

void tally_merge(struct tally *tally, const struct tally *other)
{
	bool empty = !tally->count && !tally->unfinished;

	tally->min_size = empty ? other->min_size : MIN(tally->min_size, other->min_size);
	tally->max_size = MAX(tally->max_size, other->max_size);
	tally->algo = other->algo;
	tally->proto = other->proto;
	tally->lower_bound |= other->lower_bound;
	tally->count += other->count;
	tally->bytes += other->bytes;
	tally->unfinished += other->unfinished;
	tally->transferred_bytes += other->transferred_bytes;
	sketch_merge(&tally->time, &other->time);
	sketch_merge(&tally->wait, &other->wait);
	sketch_merge(&tally->transfer, &other->transfer);
}

struct size_stats tally_result(const struct tally *tally, unsigned func, int ranks)
{
	double algbw = tally->transfer.count
			       ? (double)tally->transferred_bytes / tally->transfer.total_ns
			       : NAN;

	return (struct size_stats){
		tally->min_size,
		tally->max_size,
		tally->algo,
		tally->proto,
		{
			.count = tally->count,
			.bytes = tally->bytes,
			.unfinished = tally->unfinished,
			.time = sketch_distribution(&tally->time),
			.wait = sketch_distribution(&tally->wait),
			.transfer = sketch_distribution(&tally->transfer),
			.algbw = algbw,
			.busbw = algbw * nt_bus_factor(func, ranks),
			.transfer_is_lower_bound = tally->lower_bound,
		},
	};
}

void tally_clear(void *data)
{
	struct tally *tally = data;

	sketch_clear(&tally->time);
	sketch_clear(&tally->wait);
	sketch_clear(&tally->transfer);
}
