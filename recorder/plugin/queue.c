#include "recorder/plugin/queue.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/shared.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A message that starts near the end runs on into the slack instead of wrapping. */
enum { WORK_CAPACITY = 2 << 20, SLACK = 4096, RETURN_EVERY = 16 << 10 };

/* With every callback in it, the queue fills a hundred times as fast. */
enum { DETAILED_CAPACITY = 16 << 20 };

#define SHORT_NAP (MILLISECOND / 10)
#define SENDER_PATIENCE SECOND

static struct {
	_Alignas(128) uint64_t reserved;
	uint64_t known_freed; /* the senders' copy, so that they seldom touch the writer's line */
	char *ring;
	uint32_t offset_mask;
	uint32_t room[ESSENTIAL + 1];
	bool block;
	_Alignas(128) uint64_t freed;
	uint64_t read_ahead;
	int64_t waited_ns; /* for the message there */
	uint32_t woken;
	bool abandoned;
} queue;

bool queue_create(bool block, bool detailed)
{
	size_t capacity = detailed ? DETAILED_CAPACITY : WORK_CAPACITY;
	/* Populated now, and kept from children, so that no callback takes a page fault for it. */
	void *ring = mmap(NULL, capacity + SLACK, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (ring == MAP_FAILED)
		return false;
	madvise(ring, capacity + SLACK, MADV_DONTFORK);
	memset(&queue, 0, sizeof(queue));
	queue.ring = ring;
	queue.offset_mask = capacity - 1;
	queue.room[DETAIL] = capacity / 2;
	queue.room[NEW_WORK] = capacity / 4 * 3;
	queue.room[WORK_UNDER_WAY] = capacity - 16 * SLACK;
	queue.room[ESSENTIAL] = capacity - SLACK;
	queue.block = block;
	return true;
}

INLINE void *place_at(uint64_t at)
{
	return queue.ring + (at & queue.offset_mask);
}

APART void *reserve_slowly(size_t size, enum urgency urgency)
{
	for (;;) {
		uint64_t freed = ACQUIRE(queue.freed), at = PEEK(queue.reserved);

		RELEASE(queue.known_freed, freed);
		if (at + size - freed <= queue.room[urgency]) {
			if (SWAP_IF(queue.reserved, &at, at + size))
				return place_at(at);
			continue;
		}
		if ((!queue.block && urgency != ESSENTIAL) || PEEK(queue.abandoned))
			return NULL;
		queue_wake();
		sleep_ns(SHORT_NAP);
	}
}

void *queue_reserve(size_t size, enum urgency urgency)
{
	uint64_t at = PEEK(queue.reserved);

	if (UNLIKELY(at + size - ACQUIRE(queue.known_freed) > queue.room[urgency] ||
		     !SWAP_IF(queue.reserved, &at, at + size)))
		return reserve_slowly(size, urgency);

	/* The writer's core last held these lines, and a locked instruction would wait for them. */
	__builtin_prefetch(place_at(at + 1024), 1);
	if (size > 64)
		__builtin_prefetch(place_at(at + 1088), 1);
	return place_at(at);
}

void queue_send(struct message *message, size_t size, enum message_kind kind, unsigned slot,
		uint32_t number)
{
	message->number = number;
	RELEASE(message->stamp, kind | size / 8 << 4 | slot << 16);
}

/* 0 until it is sent. */
static size_t size_of(const struct message *message)
{
	return (ACQUIRE(message->stamp) >> 4 & 0xfff) * 8;
}

/* Its sender may have lost the CPU between reserving and sending. */
static size_t await_size(const struct message *message)
{
	while (!size_of(message)) {
		if (queue.waited_ns >= SENDER_PATIENCE)
			return 0;
		sleep_ns(SHORT_NAP);
		queue.waited_ns += SHORT_NAP;
	}
	queue.waited_ns = 0;
	return size_of(message);
}

bool queue_read_ahead(bool (*look)(const struct message *message))
{
	uint64_t end = ACQUIRE(queue.reserved);

	for (queue.read_ahead = most(queue.read_ahead, queue.freed); queue.read_ahead < end;) {
		const struct message *message = place_at(queue.read_ahead);
		size_t size = await_size(message);

		if (!size || !look(message))
			return false;
		queue.read_ahead += size;
	}
	return true;
}

enum drain_end queue_drain(bool (*handle)(const struct message *message), size_t *bytes)
{
	uint64_t first = queue.freed, at = first, end = ACQUIRE(queue.reserved);
	bool go_on = true;

	while (at < end && go_on) {
		struct message *message = place_at(at);
		size_t size = size_of(message);

		if (!size)
			break;
		go_on = handle(message);
		memset(message, 0, size);
		at += size;
		if (at - queue.freed >= RETURN_EVERY)
			RELEASE(queue.freed, at);
	}
	RELEASE(queue.freed, at);
	*bytes = at - first;
	if (at == end)
		return DRAINED;
	return go_on ? MESSAGE_NOT_YET_SENT : STOPPED;
}

void queue_forget(void)
{
	memset(&queue, 0, sizeof(queue));
	queue.abandoned = true;
}

void queue_abandon(void)
{
	POKE(queue.abandoned, true);
}

void queue_sleep(int64_t ns)
{
	struct timespec interval = { ns / SECOND, ns % SECOND };

	syscall(SYS_futex, &queue.woken, FUTEX_WAIT_PRIVATE, 0, ns < 0 ? NULL : &interval, NULL, 0);
	__atomic_exchange_n(&queue.woken, 0, __ATOMIC_ACQ_REL);
}

void queue_wake(void)
{
	if (!__atomic_exchange_n(&queue.woken, 1, __ATOMIC_ACQ_REL))
		syscall(SYS_futex, &queue.woken, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
