/* How a sweep's work is divided among processes. Each has a stretch of the ranks, so most small
 * communicators lie within one. A communicator is reported on by one process, its home. */
#ifndef ANALYZER_DIVISION_H
#define ANALYZER_DIVISION_H

#include "analyzer/run/run.h"
#include "analyzer/team/team.h"

typedef struct division {
	const Team *team;
	const struct launch *launch;
	struct rank **ranks; /* this process's */
	size_t rank_count;
	GPtrArray *comms;   /* those that they are in */
	GArray **processes; /* by communicator: where its members are; NULL unless some are here */
} Division;

Division *division_new(const Team *team, const struct launch *launch);
void division_free(Division *division);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Division, division_free)

static inline unsigned division_owner(const Division *division, const struct rank *rank)
{
	return team_owner(division->team, rank->index, division->launch->ranks->len);
}

/* A rank's place in `ranks`. */
static inline size_t division_place(const Division *division, const struct rank *rank)
{
	return rank->index - division->ranks[0]->index;
}

/* These two are for communicators that have members here. */
static inline bool division_splits(const Division *division, const struct comm *comm)
{
	return division->processes[comm->index]->len > 1;
}

static inline unsigned division_home(const Division *division, const struct comm *comm)
{
	const GArray *processes = division->processes[comm->index];

	return g_array_index(processes, unsigned, comm->index % processes->len);
}

#endif
