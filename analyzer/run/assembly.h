/* The stages of opening a run, after its files have become ranks. */
#ifndef ANALYZER_ASSEMBLY_H
#define ANALYZER_ASSEMBLY_H

#include "analyzer/run/run.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* `rows[i]` are the communicators of `ranks[i]`. Fills in the memberships. */
void comms_match(GPtrArray *ranks, GPtrArray *rows);
void comm_free(void *comm);

/* Takes over the ranks and their communicators. */
void launches_assemble(Run *run, GPtrArray *ranks);
void launch_free(void *launch);
void rank_free(void *rank);

/* Numbers the launch's ranks, hosts, GPUs and clocks, and finds who is absent. */
void launch_number(struct launch *launch);

#endif
