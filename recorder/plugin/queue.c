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
enum { CAPACITY = 2 << 20, SLACK = 4096, RETURN_EVERY = 16 << 10 };

static struct {
	_Alignas(128) uint64_t reserved;
	uint64_t known_freed; /* the senders' copy, so that they seldom touch the writer's line */
	char *ring;
	bool block;
	_Alignas(128) uint64_t freed;
	uint32_t woken;
} queue;

static const uint64_t room[] = {
	[DETAIL] = CAPACITY / 2,
	[NEW_WORK] = CAPACITY / 4 * 3,
	[WORK_UNDER_WAY] = CAPACITY - 2 * SLACK,
	[ESSENTIAL] = CAPACITY - SLACK,
};

bool queue_create(bool block)
{
	/* Populated now, so that no callback takes a page fault for it. */
	void *ring = mmap(NULL, CAPACITY + SLACK, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	memset(&queue, 0, sizeof(queue));
	queue.ring = ring;
	queue.block = block;
	return ring != MAP_FAILED;
}

static __attribute__((noinline)) bool find_room(uint64_t end, enum urgency urgency)
{
	for (;;) {
		uint64_t freed = ACQUIRE(queue.freed);

		RELEASE(queue.known_freed, freed);
		if ((int64_t)(end - freed) <= (int64_t)room[urgency])
			return true;
		if (!queue.block && urgency != ESSENTIAL)
			return false;
		queue_wake();
		sleep_ns(MILLISECOND / 10);
	}
}

void *queue_reserve(size_t size, enum urgency urgency)
{
	uint64_t at = PEEK(queue.reserved);

	do {
		if (UNLIKELY(at + size - ACQUIRE(queue.known_freed) > room[urgency]) &&
		    !find_room(at + size, urgency))
			return NULL;
	} while (UNLIKELY(!SWAP_IF(queue.reserved, &at, at + size)));

	/* The writer's core last held these lines, and a locked instruction would wait for them. */
	__builtin_prefetch(queue.ring + (at + 1024) % CAPACITY, 1);
	if (size > 64)
		__builtin_prefetch(queue.ring + (at + 1088) % CAPACITY, 1);
	return queue.ring + at % CAPACITY;
}

void queue_send(struct message *message, size_t size, enum message_kind kind, unsigned slot,
		uint32_t number)
{
	message->number = number;
	RELEASE(message->stamp, kind | size / 8 << 4 | slot << 16);
}

enum drain_end queue_drain(bool (*handle)(const struct message *message), size_t *bytes)
{
	uint64_t first = queue.freed, at = first, end = ACQUIRE(queue.reserved);
	bool go_on = true;

	while (at < end && go_on) {
		struct message *message = (struct message *)(queue.ring + at % CAPACITY);
		size_t size = (ACQUIRE(message->stamp) >> 4 & 0xfff) * 8;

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
