#include "recorder/plugin/proxy.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/queue.h"
#include "recorder/plugin/shared.h"

#include <sys/mman.h>
#include <unistd.h>

/* A host that runs far ahead of its GPU opens many. Only the places in use are touched. */
enum { PLACES = 1 << 16, OPEN_STEPS = 8, LINK_PROBES = 8 };

/* An operation's handle has its place as the number's high bits and its generation as the extra
 * bits. A step's adds the step as the number's low bits. */
struct place {
	_Alignas(64) uint32_t generation; /* odd while open */
	uint32_t next_free;
	struct transfer_progress progress;
	uint32_t planned;
	uint32_t open_mask; /* by step: a send is on the wire, or a receive has started */
	struct link *link;
	uint64_t refused_since;
	uint64_t old_total, old_step_bytes; /* before v4 */
	uint64_t posted[OPEN_STEPS];
	uint32_t bytes[OPEN_STEPS];
	struct link own_link; /* when the communicator's table is crowded */
};

static _Alignas(4096) struct place places[PLACES];
static int own_pid;
static struct {
	_Alignas(64) uint64_t free; /* a stack: place + 1, and above it a count against ABA */
	uint32_t used;
} pool;

void proxy_start(void)
{
	madvise(places, sizeof(places), MADV_NOHUGEPAGE);
	own_pid = getpid();
}

void proxy_forget(void)
{
	for (uint32_t i = 0; i < pool.used; i++)
		places[i].generation = 0;
	pool.free = 0;
	pool.used = 0;
}

static inline struct place *take_place(void)
{
	uint64_t top = ACQUIRE(pool.free);
	uint32_t used;

	while ((uint32_t)top) {
		struct place *place = &places[(uint32_t)top - 1];

		if (SWAP_IF(pool.free, &top, ((top >> 32) + 1) << 32 | PEEK(place->next_free)))
			return place;
	}
	for (used = PEEK(pool.used); used < PLACES;)
		if (SWAP_IF(pool.used, &used, used + 1))
			return &places[used];
	return NULL;
}

static inline void free_place(struct place *place, uint32_t generation)
{
	uint64_t top = PEEK(pool.free);

	if (!SWAP_IF(place->generation, &generation, generation + 1))
		return;
	do
		POKE(place->next_free, (uint32_t)top);
	while (!SWAP_IF(pool.free, &top, (top >> 32 << 32) | (uint32_t)(place - places + 1)));
}

static inline struct place *place_of(handle_t handle)
{
	struct place *place = &places[handle_high_number(handle) % PLACES];

	SETTLE(place);
	if (!place)
		__builtin_unreachable();
	return LIKELY((uint16_t)PEEK(place->generation) == handle_extra(handle)) ? place : NULL;
}

handle_t proxy_op_start(const void *context, handle_t task, int rank,
			const struct proxy_op_fields *fields)
{
	struct comm *comm = fields->pid == own_pid ? comm_of_context(context) : NULL;
	bool ours = comm && is_kept_task(task) && handle_slot(task) == comm->slot;
	struct transfer_progress *progress;
	struct place *place;
	uint32_t generation;

	if (UNLIKELY(!comm))
		comm = comm_of_foreign_context(context);
	place = take_place();
	if (UNLIKELY(!place)) {
		ADD(comm->dropped_events, 1);
		return 0;
	}
	progress = &place->progress;
	POKE(progress->bytes, 0);
	POKE(progress->begin_tick, 0);
	POKE(progress->end_tick, 0);
	POKE(progress->busy, 0);
	POKE(progress->wire, 0);
	POKE(progress->peer_wait, 0);
	POKE(progress->fastest, 0);
	POKE(progress->fastest_bytes, 0);
	POKE(progress->started, 0);
	POKE(progress->ready, 0);
	POKE(progress->wired, 0);
	POKE(progress->done, 0);
	POKE(progress->rank, rank);
	POKE(progress->peer, fields->peer);
	POKE(progress->task, ours ? handle_number(task) : 0);
	POKE(progress->route, fields->channel | (fields->is_send != 0) << 8 | comm->slot << 16);
	place->planned = fields->steps;
	place->open_mask = 0;
	place->link = NULL;
	place->refused_since = place->old_total = place->old_step_bytes = 0;
	generation = PEEK(place->generation) + 1;
	RELEASE(place->generation, generation);
	return handle_make(fields->is_send ? HANDLE_SEND_OP : HANDLE_RECV_OP, comm->slot,
			   (place - places) << HANDLE_LOW_BITS, (uint16_t)generation);
}

APART WHOLE void stamp(uint64_t *tick)
{
	POKE(*tick, clock_tick());
}

/* The first refusal costs no clock reading, since most sends are taken at once. */
static inline void send_is_ready(struct place *place, uint32_t steps_ready)
{
	if (place->progress.ready != steps_ready)
		POKE(place->progress.ready, steps_ready);
	else if (!place->refused_since)
		stamp(&place->refused_since);
}

void proxy_op_state(handle_t op, int state, const uint64_t *argument)
{
	struct place *place = place_of(op);

	if (UNLIKELY(!place))
		return;
	if (LIKELY(state == STATE_IN_PROGRESS)) {
		if (!place->progress.begin_tick)
			stamp(&place->progress.begin_tick);
	} else if (state == STATE_OLD_SEND_REFUSED) {
		send_is_ready(place, place->progress.wired + 1);
	} else if (argument &&
		   (state == STATE_OLD_SEND_TRANSMITTED || state == STATE_OLD_RECV_RECEIVED)) {
		place->old_step_bytes = *argument - place->old_total;
		place->old_total = *argument;
	}
}

NOT_INLINED WHOLE void proxy_op_stop(handle_t op)
{
	struct place *place = place_of(op);
	struct transfer_message *message;

	if (UNLIKELY(!place))
		return;
	if (UNLIKELY(place->open_mask && place->link))
		BUMP(place->link->sends, -__builtin_popcount(place->open_mask));
	message = queue_reserve(sizeof(*message), WORK_UNDER_WAY);
	if (LIKELY(message)) {
		message->progress = place->progress;
		if (UNLIKELY(!message->progress.end_tick))
			message->progress.end_tick = clock_tick();
		/* Before v4 the operation's own total is the one to trust. */
		if (UNLIKELY(place->old_total) && !place->open_mask)
			message->progress.bytes = place->old_total;
		queue_send(&message->head, sizeof(*message), MESSAGE_TRANSFER, handle_slot(op), 0);
	} else {
		ADD(comm_in_slot(handle_slot(op))->dropped_events, 1);
	}
	/* Only now, so that the writer always sees either the open place or the message. */
	free_place(place, PEEK(place->generation) | 1);
}

IN_EVERY_CALLER void step_start(void **handle, handle_t op, unsigned step)
{
	struct place *place = LIKELY(is_proxy_op(op)) ? place_of(op) : NULL;
	bool is_send = handle_kind(op) == HANDLE_SEND_OP;

	if (UNLIKELY(!place)) {
		*handle = NULL;
		return;
	}
	*handle = (void *)(op + handle_make(HANDLE_SEND_STEP - HANDLE_SEND_OP, 0,
					    step % HANDLE_LOW_NUMBERS, 0));
	/* A receive is started anew each time that posting it is deferred. */
	if (LIKELY(step >= place->progress.started))
		POKE(place->progress.started, step + 1);
	if (!is_send)
		place->open_mask |= 1u << step % OPEN_STEPS;
	if (UNLIKELY(!place->progress.begin_tick))
		stamp(&place->progress.begin_tick);
}

APART struct link *find_link(struct place *place, uint64_t key)
{
	struct comm *comm = comm_in_slot(route_slot(place->progress.route));
	unsigned first = key * 0x9e3779b97f4a7c15u >> 40;
	struct link *idle = NULL;

	for (unsigned probe = 0; probe < LINK_PROBES; probe++) {
		struct link *link = &comm->links[(first + probe) % LINK_SLOTS];

		if (PEEK(link->key) == key)
			return link;
		if (!idle && !PEEK(link->sends))
			idle = link;
	}
	idle = idle ? idle : &place->own_link;
	POKE(idle->key, key);
	POKE(idle->sends, 0);
	return idle;
}

APART WHOLE void post_send(struct place *place, unsigned step, uint64_t bytes)
{
	struct transfer_progress *progress = &place->progress;
	uint64_t now = clock_tick();
	uint64_t key = ((uint64_t)progress->rank << 32 | (uint32_t)progress->peer) + 1;
	struct link *link = place->link;
	uint32_t sends;

	if (UNLIKELY(!link || PEEK(link->key) != key))
		link = place->link = find_link(place, key);
	sends = PEEK(link->sends);
	if (!sends)
		POKE(link->since, now);
	POKE(link->sends, sends + !(place->open_mask >> step & 1));
	if (UNLIKELY(place->refused_since)) {
		POKE(progress->peer_wait, progress->peer_wait + now - place->refused_since);
		place->refused_since = 0;
	}
	place->open_mask |= 1u << step;
	place->posted[step] = now;
	place->bytes[step] = bytes;
	POKE(progress->wired, progress->wired + 1);
}

void send_step_state(handle_t step, int state, const uint64_t *bytes)
{
	struct place *place;

	if (state != STATE_SEND_WAIT && state != STATE_SEND_PEER_WAIT)
		return;
	place = place_of(step);
	if (UNLIKELY(!place))
		return;
	if (state == STATE_SEND_WAIT)
		post_send(place, handle_low_number(step) % OPEN_STEPS,
			  LIKELY(bytes) ? *bytes : place->old_step_bytes);
	else
		send_is_ready(place, place->progress.wired + 1);
}

void recv_step_state(handle_t step, int state, const uint64_t *bytes)
{
	struct place *place = state == STATE_RECV_FLUSH_WAIT ? place_of(step) : NULL;

	if (!place)
		return;
	POKE(place->progress.bytes,
	     place->progress.bytes + (LIKELY(bytes) ? *bytes : place->old_step_bytes));
	POKE(place->progress.wired, place->progress.wired + 1);
}

/* False for a step that is not open: NCCL stops some twice. */
static inline bool close_step(struct place *place, unsigned step)
{
	if (UNLIKELY(!place || !(place->open_mask >> step & 1)))
		return false;
	place->open_mask &= ~(1u << step);
	POKE(place->progress.done, place->progress.done + 1);
	return true;
}

NOT_INLINED WHOLE void send_step_stop(handle_t handle)
{
	struct place *place = place_of(handle);
	unsigned step = handle_low_number(handle) % OPEN_STEPS;

	if (!close_step(place, step))
		return;

	struct transfer_progress *progress = &place->progress;
	uint64_t now = clock_tick(), wire = now - place->posted[step], bytes = place->bytes[step];

	/* Each stretch of the link's busy time goes to the step that ends it, so the sum is the
	 * union. */
	POKE(progress->busy, progress->busy + now - PEEK(place->link->since));
	POKE(place->link->since, now);
	BUMP(place->link->sends, -1);
	POKE(progress->wire, progress->wire + wire);
	POKE(progress->bytes, progress->bytes + bytes);
	POKE(progress->end_tick, now);
	if (bytes > progress->fastest_bytes ||
	    (bytes == progress->fastest_bytes && wire < progress->fastest)) {
		POKE(progress->fastest_bytes, bytes);
		POKE(progress->fastest, wire);
	}
}

void recv_step_stop(handle_t step)
{
	struct place *place = place_of(step);

	/* Batched operations stop together, so the last step tells the end. */
	if (close_step(place, handle_low_number(step) % OPEN_STEPS) &&
	    place->progress.done == place->planned)
		stamp(&place->progress.end_tick);
}

static void copy_progress(const struct transfer_progress *from, struct transfer_progress *to)
{
	*to = (struct transfer_progress){
		.done = ACQUIRE(from->done),
		.wired = ACQUIRE(from->wired),
		.ready = ACQUIRE(from->ready),
		.started = ACQUIRE(from->started),
		.bytes = ACQUIRE(from->bytes),
		.end_tick = ACQUIRE(from->end_tick),
		.begin_tick = ACQUIRE(from->begin_tick),
		.busy = ACQUIRE(from->busy),
		.wire = ACQUIRE(from->wire),
		.peer_wait = ACQUIRE(from->peer_wait),
		.rank = ACQUIRE(from->rank),
		.peer = ACQUIRE(from->peer),
		.task = ACQUIRE(from->task),
		.route = ACQUIRE(from->route),
	};
}

void proxy_visit_open(bool (*visit)(const struct transfer_progress *progress, void *data),
		      void *data)
{
	uint32_t used = ACQUIRE(pool.used);

	for (struct place *place = places; place < places + used; place++) {
		uint32_t generation = ACQUIRE(place->generation);
		struct transfer_progress progress;

		if (generation % 2 == 0)
			continue;
		copy_progress(&place->progress, &progress);
		if (ACQUIRE(place->generation) == generation && visit(&progress, data))
			free_place(place, generation);
	}
}
