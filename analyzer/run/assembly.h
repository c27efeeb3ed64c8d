/* The stages of opening a run, after its files have become ranks. */
#ifndef ANALYZER_ASSEMBLY_H
#define ANALYZER_ASSEMBLY_H

#include "analyzer/run/keys.h"
#include "analyzer/run/run.h"

/* Hosts' clocks differ, so a quick restart can seem to overlap the launch before it a little. */
#define CLOCK_SLACK_NS (2 * (int64_t)G_USEC_PER_SEC * 1000)

/* `rows[i]` are the communicators of `ranks[i]`. Fills in the memberships. */
bool comms_match(GPtrArray *ranks, GPtrArray *rows, GError **error);
void comm_free(void *comm);

/* Takes over the ranks and their communicators. */
bool launches_assemble(Run *run, GPtrArray *ranks, GError **error);
void launch_free(void *launch);
void rank_free(void *rank);

/* Numbers the launch's ranks, hosts, GPUs and clocks, and finds who is absent. */
void launch_number(struct launch *launch);

#endif
