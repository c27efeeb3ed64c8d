#include "analyzer/run/division.h"

static GArray *processes_of(const Division *division, const struct comm *comm)
{
	g_autofree bool *has_member = g_new0(bool, division->team->size);

	for (int m = 0; m < comm->size; m++)
		if (comm->members[m])
			has_member[division_owner(division, comm->members[m])] = true;
	return team_list(division->team, has_member);
}

static void add_comms_of(Division *division, const struct rank *rank)
{
	for (unsigned i = 0; i < rank->memberships->len; i++) {
		struct comm *comm = g_array_index(rank->memberships, struct membership, i).comm;

		if (!comm || division->processes[comm->index])
			continue;
		division->processes[comm->index] = processes_of(division, comm);
		g_ptr_array_add(division->comms, comm);
	}
}

Division *division_new(const Team *team, const struct launch *launch)
{
	size_t first = team_first_item(team, team->self, launch->ranks->len);
	Division *division = g_new(Division, 1);

	*division = (Division){
		team,
		launch,
		(struct rank **)launch->ranks->pdata + first,
		team_first_item(team, team->self + 1, launch->ranks->len) - first,
		g_ptr_array_new(),
		g_new0(GArray *, launch->comms->len),
	};
	for (size_t r = 0; r < division->rank_count; r++)
		add_comms_of(division, division->ranks[r]);
	return division;
}

void division_free(Division *division)
{
	for (unsigned c = 0; c < division->comms->len; c++)
		g_array_unref(
			division->processes[((struct comm *)division->comms->pdata[c])->index]);
	g_ptr_array_unref(division->comms);
	g_free(division->processes);
	g_free(division);
}
