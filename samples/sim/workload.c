#include "samples/sim/workload.h"

#include "samples/host/fail.h"
#include "samples/sim/random.h"

#include <math.h>
#include <string.h>

enum { KI = 1 << 10, MI = 1 << 20, DECODED_TOKENS = 3 };

struct writer {
	const struct job *job;
	struct program *program;
	int rank, step, stage, microbatches;
	double layer_ns; /* one layer's forward pass on one microbatch */
};

void program_insert(struct program *program, size_t position, struct action action)
{
	program->actions =
		make_room(program->actions, &program->room, program->count, sizeof(action));
	memmove(&program->actions[position + 1], &program->actions[position],
		(program->count++ - position) * sizeof(action));
	program->actions[position] = action;
}

static void add(struct writer *w, struct action action)
{
	const struct comm *comm = comm_of(w->job, w->rank, action.role);

	if (action.kind != CALL || (comm && comm->size > 1))
		program_insert(w->program, w->program->count, action);
}

static void compute(struct writer *w, double layers)
{
	add(w, (struct action){ COMPUTE, layers * w->layer_ns });
}

static void join(struct writer *w)
{
	add(w, (struct action){ JOIN });
}

/* `elements` is the whole buffer. */
static struct action collective(struct writer *w, enum role role, enum func func,
				enum datatype type, uint64_t elements)
{
	const struct comm *comm = comm_of(w->job, w->rank, role);
	bool shared_out = comm && (func == ALL_GATHER || func == REDUCE_SCATTER);

	return (struct action){ CALL, .role = role, .func = func, .type = type,
				.count = later(elements / (shared_out ? comm->size : 1), 1) };
}

static void call(struct writer *w, enum role role, enum func func, enum datatype type,
		 uint64_t elements)
{
	add(w, collective(w, role, func, type, elements));
}

static void call_aside(struct writer *w, enum func func, enum datatype type, uint64_t elements)
{
	struct action action = collective(w, DATA, func, type, elements);

	action.on_side_stream = true;
	add(w, action);
}

/* Sizes vary in a fixed cycle, so that every link sees several. */
static uint64_t activations(int microbatch)
{
	return 4 * MI >> microbatch % 3;
}

static uint64_t parameters(int layer)
{
	return 16 * MI >> 2 * (layer % 3);
}

static double popularity(uint64_t routing, int expert)
{
	return routing ? 1 + 0.6 * either_way(mix(routing, expert)) : 1;
}

uint64_t all_to_all_count(const struct action *action, int from, int to)
{
	int source = action->returns ? to : from, expert = action->returns ? from : to;

	if (!action->routing)
		return action->count;
	return action->count * popularity(action->routing, expert) *
	       (1 + 0.3 * either_way(mix(mix(action->routing, source), expert)));
}

static struct action all_to_all(struct writer *w, int microbatch, int layer)
{
	uint64_t routing = mix(mix(mix(w->job->seed, w->step), microbatch), layer);

	return (struct action){ CALL,
				.role = EXPERT,
				.func = ALL_TO_ALL,
				.type = BFLOAT16,
				.count = MI >> layer % 3,
				.routing = w->job->uneven ? routing : 0 };
}

static void experts(struct writer *w, int microbatch, int layer, double work)
{
	struct action exchange = all_to_all(w, microbatch, layer);

	add(w, exchange);
	compute(w, work * popularity(exchange.routing, w->rank % w->job->ep));
	exchange.returns = true;
	add(w, exchange);
}

static void layer_pass(struct writer *w, int microbatch, int layer, double work)
{
	bool sequence_parallel = layer % 2 == 0;

	compute(w, work / 2);
	call(w, TENSOR, sequence_parallel ? ALL_GATHER : ALL_REDUCE, BFLOAT16,
	     activations(microbatch));
	if (w->job->workload == MOE)
		experts(w, microbatch, layer, work / 2);
	else
		compute(w, work / 2);
	call(w, TENSOR, sequence_parallel ? REDUCE_SCATTER : ALL_REDUCE, BFLOAT16,
	     activations(microbatch));
}

/* FSDP gathers the next layer's parameters while this one computes. */
static void prefetch(struct writer *w, int layer)
{
	if (w->job->workload != FSDP)
		return;
	join(w);
	if (layer >= 0 && layer < w->job->layers)
		call_aside(w, ALL_GATHER, BFLOAT16, parameters(layer));
}

static void forward(struct writer *w, int microbatch)
{
	prefetch(w, 0);
	for (int layer = 0; layer < w->job->layers; layer++) {
		prefetch(w, layer + 1);
		layer_pass(w, microbatch, layer, 1);
	}
}

static void backward(struct writer *w, int microbatch)
{
	prefetch(w, w->job->layers - 1);
	for (int layer = w->job->layers - 1; layer >= 0; layer--) {
		prefetch(w, layer - 1);
		layer_pass(w, microbatch, layer, 2);
		if (w->job->workload == FSDP)
			call_aside(w, REDUCE_SCATTER, FLOAT32, parameters(layer));
		if (w->job->workload == DDP && microbatch == w->microbatches - 1)
			call_aside(w, ALL_REDUCE, FLOAT32, parameters(layer));
	}
}

static void send_recv(struct writer *w, int neighbour, uint64_t sent, uint64_t received)
{
	if (w->stage + neighbour >= 0 && w->stage + neighbour < w->job->pp)
		add(w, (struct action){ CALL, .role = PIPELINE, .func = SEND_RECV, .type = BFLOAT16,
					.count = sent, .neighbour = neighbour,
					.recv_count = received });
}

static void one_forward_one_backward(struct writer *w)
{
	int total = w->microbatches, ahead = least(w->job->pp - 1 - w->stage, total);

	for (int i = 0; i < ahead; i++) {
		send_recv(w, -1, 0, activations(i));
		forward(w, i);
		send_recv(w, +1, activations(i), 0);
	}
	if (ahead < total)
		send_recv(w, -1, 0, activations(ahead));
	for (int i = ahead; i < total; i++) {
		forward(w, i);
		send_recv(w, +1, activations(i), activations(i - ahead));
		backward(w, i - ahead);
		send_recv(w, -1, activations(i - ahead), i + 1 < total ? activations(i + 1) : 0);
	}
	for (int i = total - ahead; i < total; i++) {
		send_recv(w, +1, 0, activations(i));
		backward(w, i);
		send_recv(w, -1, activations(i), 0);
	}
}

static void training_step(struct writer *w)
{
	enum workload workload = w->job->workload;

	one_forward_one_backward(w);
	join(w);
	for (int bucket = 0; bucket < 3 && (workload == MEGATRON || workload == MOE); bucket++)
		call(w, DATA, workload == MOE ? ALL_REDUCE : REDUCE_SCATTER, FLOAT32,
		     parameters(bucket));
	call(w, EXPERT, ALL_REDUCE, FLOAT32, 64 * KI);
	call(w, WORLD, ALL_REDUCE, FLOAT32, 1);
	compute(w, 1);
	for (int bucket = 0; bucket < 3 && workload == MEGATRON; bucket++)
		call(w, DATA, ALL_GATHER, BFLOAT16, parameters(bucket));
	call(w, WORLD, ALL_REDUCE, FLOAT32, MI);
	call(w, WORLD, ALL_REDUCE, INT64, 16 * KI);
}

/* A step is one request; each replica gets its own, after a gap that is now and then long. */
static void inference_step(struct writer *w)
{
	const struct job *job = w->job;
	uint64_t request = mix(mix(job->seed, w->step), w->rank / job->tp % job->dp);
	double gap = -log(1 - uniform(request)) * job->step_time;

	if (w->step > 2)
		add(w, (struct action){ PAUSE, request % 16 ? gap : 20 * job->step_time + gap });
	for (int token = 0; token <= DECODED_TOKENS; token++) {
		uint64_t elements = token ? 32u * KI >> 2 * (token % 2) : activations(w->step);

		send_recv(w, -1, 0, elements);
		for (int layer = 0; layer < job->layers; layer++) {
			compute(w, token ? 0.3 : 2);
			call(w, TENSOR, ALL_REDUCE, BFLOAT16, elements);
		}
		send_recv(w, +1, elements, 0);
	}
}

static void loop_step(struct writer *w)
{
	for (int layer = 0; layer < w->job->layers; layer++) {
		compute(w, 3);
		if (w->job->workload == ALLTOALL_LOOP)
			add(w, all_to_all(w, 0, layer));
		else
			call(w, WORLD, ALL_REDUCE, FLOAT32, parameters(layer));
	}
}

void workload_step(const struct job *job, int rank, int step, struct program *program)
{
	struct writer w = { job, program, rank, step, stage_of(job, rank), job->microbatches };
	bool is_loop = job->workload == ALLREDUCE_LOOP || job->workload == ALLTOALL_LOOP;

	if (!w.microbatches)
		w.microbatches = job->pp > 1 ? 4 : 1;
	w.layer_ns = job->compute_ns / (3.0 * job->layers * (w.microbatches + job->pp - 1));
	program->count = 0;
	if (step < 0) {
		for (int bucket = 0; bucket < 3 && !is_loop; bucket++)
			call(&w, WORLD, BROADCAST, BFLOAT16, parameters(bucket));
	} else if (is_loop) {
		loop_step(&w);
	} else if (job->workload == INFERENCE) {
		inference_step(&w);
	} else {
		training_step(&w);
	}
}
