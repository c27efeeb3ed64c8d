#include "analyzer/stats/union.h"

#include <string.h>

enum { NOTICEABLE_NS = 1000 };
enum { FIRST_CAPACITY = 16, ALWAYS_KEPT = 64, USUAL_CAPACITY = 1024, GREATEST_CAPACITY = 1 << 16 };

static void forget_oldest(struct time_union *covered, unsigned forgotten)
{
	covered->forgotten_until_ns = covered->spans[forgotten - 1].end_ns;
	covered->count -= forgotten;
	memmove(covered->spans, covered->spans + forgotten,
		covered->count * sizeof(*covered->spans));
}

static void make_room(struct time_union *covered)
{
	if (covered->capacity < USUAL_CAPACITY ||
	    (covered->too_short && covered->capacity < GREATEST_CAPACITY)) {
		covered->capacity = MAX(4 * covered->capacity, FIRST_CAPACITY);
		covered->spans = g_renew(struct span, covered->spans, covered->capacity);
		covered->too_short = false;
		return;
	}
	forget_oldest(covered, covered->count / 2);
}

void union_forget(struct time_union *covered, int64_t ns)
{
	const unsigned capacity = USUAL_CAPACITY / 4;
	unsigned kept = ALWAYS_KEPT;

	if (covered->count <= capacity || covered->was_too_short)
		return;
	while (kept < capacity && covered->spans[covered->count - kept - 1].end_ns > ns)
		kept++;
	if (kept == capacity)
		return;
	forget_oldest(covered, covered->count - kept);

	/* Shrinking it in place would leave holes that nothing else fits. */
	g_autofree struct span *old = covered->spans;

	covered->spans = memcpy(g_new(struct span, capacity), old, kept * sizeof(*old));
	covered->capacity = capacity;
}

void union_insert(struct time_union *covered, int64_t start_ns, int64_t end_ns)
{
	unsigned first, end;
	struct span *spans;

	if (covered->count == covered->capacity)
		make_room(covered);
	if (covered->forgotten_until_ns && start_ns < covered->forgotten_until_ns) {
		covered->too_short = covered->was_too_short = true;
		start_ns = covered->forgotten_until_ns;
	}
	if (end_ns <= start_ns)
		return;
	spans = covered->spans;
	for (end = covered->count; end && spans[end - 1].start_ns > end_ns;)
		end--;
	for (first = end; first && spans[first - 1].end_ns >= start_ns; first--) {
		covered->total_ns -= spans[first - 1].end_ns - spans[first - 1].start_ns;
		start_ns = MIN(start_ns, spans[first - 1].start_ns);
		end_ns = MAX(end_ns, spans[first - 1].end_ns);
	}
	memmove(spans + first + 1, spans + end, (covered->count - end) * sizeof(*spans));
	covered->count = covered->count - (end - first) + 1;
	spans[first] = (struct span){ start_ns, end_ns };
	covered->total_ns += end_ns - start_ns;
}

void union_shift(struct time_union *covered, int64_t ns)
{
	/* The fit moves by nanoseconds all the time, which is less than the times are good for. */
	if (ABS(ns) < NOTICEABLE_NS)
		return;
	for (unsigned i = 0; i < covered->count; i++) {
		struct span *span = &covered->spans[i];
		span->start_ns += ns;
		span->end_ns += ns;
	}
	if (covered->forgotten_until_ns)
		covered->forgotten_until_ns += ns;
}

void union_carry(Parcel *parcel, struct time_union *covered)
{
	if (parcel->incoming)
		*covered = (struct time_union){ 0 };
	CARRY(parcel, covered->total_ns);
}

void union_clear(struct time_union *covered)
{
	g_free(covered->spans);
	*covered = (struct time_union){ 0 };
}
