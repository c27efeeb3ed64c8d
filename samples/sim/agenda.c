#include "samples/sim/agenda.h"

#include "samples/host/fail.h"
#include "samples/sim/pace.h"

#include <stdlib.h>

struct entry {
	int64_t time;
	uint64_t order, value;
	struct plan *plan;
	struct planned *event;
	enum moment moment;
	int state;
};

static struct entry *heap;
static size_t count, room;

struct plan *plan_create(struct communicator *comm, size_t most_events)
{
	struct plan *plan = allocate(1, sizeof(*plan) + most_events * sizeof(*plan->events));

	plan->comm = comm;
	plan->pending = 1;
	return plan;
}

struct planned *plan_event(struct plan *plan, enum event_type type, struct event *parent)
{
	struct planned *event = &plan->events[plan->used++];

	event->type = type;
	event->parent = parent;
	event->rank = type == KERNEL_CH ? 0 : plan->comm->rank;
	return event;
}

void plan_release(struct plan *plan)
{
	if (!--plan->pending)
		free(plan);
}

static bool precedes(const struct entry *a, const struct entry *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void agenda_add(struct plan *plan, struct planned *event, int64_t time, enum moment moment,
		int state, uint64_t value)
{
	static uint64_t order;
	struct entry entry = { time, order++, value, plan, event, moment, state };
	size_t hole = count;

	if (!happens(time))
		return;
	plan->pending++;
	heap = make_room(heap, &room, count++, sizeof(*heap));
	for (; hole && precedes(&entry, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = entry;
}

static struct entry take_first(void)
{
	struct entry first = heap[0], last = heap[--count];
	size_t hole = 0;

	for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &last))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = last;
	return first;
}

static void start(struct plan *plan, struct planned *event)
{
	struct descriptor descriptor = { event->type, .rank = event->rank };

	if (event->type == PROXY_OP)
		descriptor.proxy_op = event->proxy_op;
	else if (event->type == KERNEL_CH)
		descriptor.kernel = event->kernel;
	else
		descriptor.step = event->step;
	profiler_start(plan->comm, &event->event, event->parent, NULL, &descriptor);
}

void agenda_run(int64_t time)
{
	while (count && heap[0].time <= time) {
		struct entry entry = take_first();

		pace_advance(entry.time);
		if (entry.moment == STARTS)
			start(entry.plan, entry.event);
		if (entry.state != NO_STATE)
			profiler_state(&entry.event->event, entry.state, entry.value);
		if (entry.moment == STOPS)
			profiler_stop(&entry.event->event);
		plan_release(entry.plan);
	}
}
