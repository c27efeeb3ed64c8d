#include "samples/sim/job.h"

#include "samples/host/fail.h"
#include "samples/sim/random.h"

#include <stdio.h>

enum { MAX_RANKS = 1 << 16 };

const char *const workload_names[] = { "megatron",  "ddp",	 "fsdp",     "moe",
				       "inference", "allreduce", "alltoall", NULL };
const char *const role_names[] = { "world", "tp", "dp", "pp", "ep", NULL };
const char *const func_names[] = { "AllReduce", "AllGather", "ReduceScatter",
				   "Broadcast", "AlltoAll",  "SendRecv" };
const char *const datatype_names[] = { "ncclBfloat16", "ncclFloat32", "ncclInt64" };

static int largest_divisor(int number, int at_most)
{
	while (number % at_most)
		at_most--;
	return at_most;
}

static void choose_degrees(struct job *job)
{
	bool splits_model = job->workload == MEGATRON || job->workload == INFERENCE;
	int64_t given = later(job->tp, 1) * later(job->pp, 1) * later(job->dp, 1);
	bool all_given = job->tp && job->pp && job->dp;

	if (given > MAX_RANKS || (int64_t)job->hosts * later(job->gpus, 8) > 8 * MAX_RANKS)
		fail("at most %d ranks can be simulated", MAX_RANKS);
	if (!job->gpus)
		job->gpus = !all_given	 ? 8
			    : job->hosts ? later(given / job->hosts, 1)
					 : largest_divisor(given, 8);
	if (!job->hosts)
		job->hosts = all_given ? later(given / job->gpus, 1) : 4;
	job->ranks = job->hosts * job->gpus;
	if (job->ranks > MAX_RANKS)
		fail("at most %d ranks can be simulated", MAX_RANKS);
	if (job->ranks % given || (all_given && job->ranks != given))
		fail("--tp, --pp and --dp do not multiply to the %d ranks of %d hosts with %d GPUs",
		     job->ranks, job->hosts, job->gpus);

	int left = job->ranks / given;

	if (!job->tp) {
		job->tp = job->pp && job->dp ? left : largest_divisor(left, splits_model ? 4 : 1);
		left /= job->tp;
	}
	if (!job->pp) {
		job->pp = job->dp ? left : largest_divisor(left, splits_model ? 2 : 1);
		left /= job->pp;
	}
	if (!job->dp)
		job->dp = left;

	if (job->workload != MOE && job->workload != ALLTOALL_LOOP)
		job->ep = 1;
	else if (!job->ep)
		job->ep = largest_divisor(job->tp * job->dp, job->workload == MOE ? 16 : 64);
	if (job->tp * job->dp % job->ep)
		fail("--ep must divide the %d ranks of a pipeline stage", job->tp * job->dp);
}

static void add_comms(struct job *job, enum role role, int size, int stride)
{
	if (size == 1 && role != WORLD)
		return;
	job->first_comm[role] = &job->comms[job->comm_count];
	for (int i = 0; i < job->ranks / size; i++) {
		struct comm *comm = &job->comms[job->comm_count];

		*comm = (struct comm){ .role = role,
				       .index = job->comm_count++,
				       .first = i / stride * stride * size + i % stride,
				       .stride = stride,
				       .size = size,
				       .heads = allocate(size, sizeof(int)) };
		snprintf(comm->name, sizeof(comm->name), role == WORLD ? "%s" : "%s%d",
			 role_names[role], i);
		for (int member = 0, previous = -1; member < size; member++) {
			int host = host_of(job, member_rank(comm, member));

			if (host != previous)
				comm->heads[comm->hosts++] = member;
			previous = host;
		}
	}
}

void job_lay_out(struct job *job)
{
	choose_degrees(job);
	job->comms = allocate(2 * job->ranks + 1, sizeof(*job->comms));
	add_comms(job, WORLD, job->ranks, 1);
	if (job->workload != ALLREDUCE_LOOP && job->workload != ALLTOALL_LOOP) {
		add_comms(job, TENSOR, job->tp, 1);
		add_comms(job, DATA, job->workload == INFERENCE ? 1 : job->dp, job->tp);
		add_comms(job, PIPELINE, job->pp, job->tp * job->dp);
	}
	add_comms(job, EXPERT, job->ep, 1);
}

void job_name_comms(struct job *job)
{
	uint64_t launch = mix(mix(job->seed, job->start_ns), job->first_host);

	for (int i = 0; i < job->comm_count; i++)
		job->comms[i].id = mix(launch, i);
}

const struct comm *comm_of(const struct job *job, int rank, enum role role)
{
	const struct comm *first = job->first_comm[role];

	if (!first)
		return NULL;
	return first + rank / (first->stride * first->size) * first->stride + rank % first->stride;
}

struct host_name host_name(const struct job *job, int host)
{
	struct host_name name;

	snprintf(name.text, sizeof(name.text), "node%02d", job->first_host + host);
	return name;
}

/* The first host keeps true time, and the second is off by the full amounts. */
struct skew host_skew(const struct job *job, int host)
{
	uint64_t key = mix(mix(job->seed, 'H'), host);

	if (host < 2)
		return (struct skew){ host * job->host_offset, host * job->host_drift };
	return (struct skew){ job->host_offset * either_way(key),
			      job->host_drift * either_way(mix(key, 1)) };
}

struct skew gpu_skew(const struct job *job, int rank)
{
	uint64_t key = mix(mix(job->seed, 'G'), rank);

	return (struct skew){ job->gpu_offset * either_way(key),
			      job->gpu_drift * either_way(mix(key, 1)) };
}
