/* This process's place in the job, and how the processes find each other without MPI. */
#ifndef BENCH_PLACE_H
#define BENCH_PLACE_H

struct place {
	int process, processes, local_process;
};

/* With several processes it also sets NCCL_COMM_ID, which makes ncclGetUniqueId() give them all
 * the same id, and rank 0 listen there. `root` may be NULL. */
struct place place_find(const char *root);

#endif
