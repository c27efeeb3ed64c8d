#include "samples/sim/routes.h"

#include "samples/host/fail.h"

enum { LL_LIMIT = 32 << 10, LL128_LIMIT = 2 << 20, NVLS_FROM = 8 << 20 };
enum { SMALLEST_STEP = 64 << 10, P2P_CHANNELS = 2 };

struct router {
	const struct job *job;
	const struct comm *comm;
	struct kernel *kernel;
	int member;
};

uint64_t collective_bytes(const struct kernel *kernel, int members)
{
	bool per_member = kernel->func != ALL_REDUCE && kernel->func != BROADCAST;

	return kernel->count * datatype_size(kernel->type) * (per_member ? members : 1);
}

uint64_t collective_wire_bytes(const struct kernel *kernel, int members)
{
	uint64_t bytes = collective_bytes(kernel, members);

	if (kernel->algorithm == RING && kernel->func != BROADCAST)
		bytes = later(bytes * (members - 1) / members, 8) << (kernel->func == ALL_REDUCE);
	if (kernel->algorithm == NVLS)
		bytes += bytes / 3;
	return kernel->protocol == LL ? 2 * bytes
				      : bytes + (kernel->protocol == LL128) * bytes / 15;
}

static bool is_remote(const struct router *r, int peer)
{
	return host_of(r->job, member_rank(r->comm, peer)) !=
	       host_of(r->job, member_rank(r->comm, r->member));
}

static void add_flow(struct router *r, int peer, bool is_send, uint64_t bytes)
{
	struct kernel *kernel = r->kernel;
	int most_steps = kernel->func == ALL_TO_ALL ? 2 : r->job->proxy_steps;
	int steps = least(later(bytes / kernel->channels / SMALLEST_STEP, 2), most_steps);

	if (!is_p2p(kernel->func) && !is_remote(r, peer))
		return;
	kernel->flows = make_room(kernel->flows, &kernel->flow_room, kernel->flow_count,
				  sizeof(*kernel->flows));
	kernel->flows[kernel->flow_count++] = (struct flow){
		.peer = peer,
		.is_send = is_send,
		.on_network = is_remote(r, peer),
		.bytes = bytes,
		.steps = kernel->algorithm == TREE && kernel->protocol == LL ? 1 : steps,
	};
}

static void route_ring(struct router *r, uint64_t bytes)
{
	int size = r->comm->size, next = (r->member + 1) % size;
	bool is_chain = r->kernel->func == BROADCAST;

	if (!is_chain || r->member != r->kernel->root)
		add_flow(r, (r->member + size - 1) % size, false, bytes);
	if (!is_chain || next != r->kernel->root)
		add_flow(r, next, true, bytes);
}

/* Each host's first member is a node of a binary tree. */
static void route_tree(struct router *r, uint64_t bytes)
{
	const struct comm *comm = r->comm;
	int node = r->member / r->job->gpus;
	int neighbours[] = { node ? (node - 1) / 2 : comm->hosts, 2 * node + 1, 2 * node + 2 };

	for (int i = 0; i < 3 && comm->heads[node] == r->member; i++) {
		if (neighbours[i] < comm->hosts) {
			add_flow(r, comm->heads[neighbours[i]], false, bytes);
			add_flow(r, comm->heads[neighbours[i]], true, bytes);
		}
	}
}

static void route_collective(struct router *r)
{
	struct kernel *kernel = r->kernel;
	const struct comm *comm = r->comm;
	uint64_t bytes = collective_bytes(kernel, comm->size);

	kernel->protocol = bytes <= LL_LIMIT ? LL : bytes <= LL128_LIMIT ? LL128 : SIMPLE;
	if (kernel->protocol != LL)
		kernel->channels = comm->hosts > 1 ? r->job->net_channels : r->job->channels;
	if (kernel->func == ALL_REDUCE && comm->hosts == 1 && comm->size > 2 && bytes >= NVLS_FROM)
		kernel->algorithm = NVLS;
	if (kernel->func == ALL_REDUCE && comm->hosts > 1 && comm->role == WORLD &&
	    r->job->workload != ALLREDUCE_LOOP)
		kernel->algorithm = TREE;

	if (kernel->algorithm == TREE)
		route_tree(r, collective_wire_bytes(kernel, comm->size));
	else if (comm->hosts > 1)
		route_ring(r, collective_wire_bytes(kernel, comm->size));
}

/* A send and a receive for each distance, beginning with the rank itself. */
static void route_all_to_all(struct router *r, const struct action *call)
{
	int size = r->comm->size, element = datatype_size(call->type);

	for (int distance = 0; distance < size; distance++) {
		int to = (r->member + distance) % size, from = (r->member + size - distance) % size;
		int excess = call->oversends && distance == 1 ? 3 : 1;

		add_flow(r, to, true, all_to_all_count(call, r->member, to) * element * excess);
		add_flow(r, from, false, all_to_all_count(call, from, r->member) * element);
	}
}

void route(const struct job *job, int rank, const struct action *call, struct kernel *kernel)
{
	const struct comm *comm = comm_of(job, rank, call->role);
	struct router r = { job, comm, kernel, member_of(comm, rank) };
	int element = datatype_size(call->type);

	*kernel = (struct kernel){ .role = call->role,
				   .func = call->func,
				   .type = call->type,
				   .count = call->count,
				   .root = call->root,
				   .channels = is_p2p(call->func) ? P2P_CHANNELS : 1,
				   .on_side_stream = call->on_side_stream,
				   .flows = kernel->flows,
				   .flow_room = kernel->flow_room };
	if (call->func == ALL_TO_ALL) {
		route_all_to_all(&r, call);
	} else if (call->func == SEND_RECV) {
		if (call->count)
			add_flow(&r, r.member + call->neighbour, true, call->count * element);
		if (call->recv_count)
			add_flow(&r, r.member + call->neighbour, false, call->recv_count * element);
	} else {
		route_collective(&r);
	}
}
