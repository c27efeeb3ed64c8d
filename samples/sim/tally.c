#include "samples/sim/tally.h"

#include "samples/host/fail.h"
#include "samples/sim/routes.h"

void tally_init(struct tally *tally, const struct job *job)
{
	tally->collectives = allocate(job->comm_count, sizeof(*tally->collectives));
	tally->ranks = allocate(job->ranks, sizeof(*tally->ranks));
}

static void count(struct total *total, uint64_t bytes)
{
	total->count++;
	total->bytes += bytes;
}

static struct total *traffic_to(struct rank_tally *from, int to, const struct comm *comm)
{
	for (size_t i = 0; i < from->traffic_count; i++)
		if (from->traffic[i].to == to && from->traffic[i].comm == comm)
			return &from->traffic[i].total;
	from->traffic = make_room(from->traffic, &from->traffic_room, from->traffic_count,
				  sizeof(*from->traffic));
	from->traffic[from->traffic_count] = (struct traffic){ to, comm };
	return &from->traffic[from->traffic_count++].total;
}

/* Returns the bytes of its messages. */
static uint64_t add_kernel(struct rank_tally *rank, const struct meeting *meeting,
			   const struct kernel *kernel)
{
	uint64_t sent = 0;

	rank->calls++;
	rank->kernel_ns += kernel->end - kernel->start;
	rank->wait_ns += meeting->last_start - kernel->start;
	for (size_t i = 0; i < kernel->flow_count; i++) {
		const struct flow *flow = &kernel->flows[i];
		int to = member_rank(meeting->comm, flow->peer);

		if (flow->is_send && flow->on_network)
			count(traffic_to(rank, to, NULL), flow->bytes);
		if (flow->is_send && is_p2p(kernel->func)) {
			count(traffic_to(rank, to, meeting->comm), flow->bytes);
			sent += flow->bytes;
		}
	}
	return sent;
}

void tally_add(struct tally *tally, const struct meeting *meeting, int64_t kill)
{
	const struct kernel *first = meeting->kernels[0];
	uint64_t sent = 0;

	for (int i = 0; i < meeting->size; i++)
		if (!meeting->kernels[i] || meeting->kernels[i]->end >= kill)
			return;
	for (int i = 0; i < meeting->size; i++)
		sent += add_kernel(&tally->ranks[member_rank(meeting->comm, meeting->first + i)],
				   meeting, meeting->kernels[i]);
	if (first->func != SEND_RECV && !meeting->disagrees)
		count(&tally->collectives[meeting->comm->index][first->func],
		      first->func == ALL_TO_ALL ? sent / meeting->size
						: collective_bytes(first, meeting->size));
}
