#include "analyzer/run/roster.h"

#include "analyzer/run/assembly.h"

#include <stdlib.h>

int roster_size(const struct launch *launch)
{
	int highest = -1;

	for (unsigned r = 0; r < launch->ranks->len; r++)
		highest = MAX(highest, ((struct rank *)launch->ranks->pdata[r])->number);
	for (unsigned a = 0; a < launch->absentees->len; a++)
		highest = MAX(highest, g_array_index(launch->absentees, struct absentee, a).number);
	return highest + 1;
}

static int by_number(const void *number, const void *rank)
{
	return ORDER(*(const int *)number, (*(struct rank *const *)rank)->number);
}

const struct rank *roster_rank(const struct launch *launch, int number)
{
	struct rank **found = launch->ranks->len
				      ? bsearch(&number, launch->ranks->pdata, launch->ranks->len,
						sizeof(void *), by_number)
				      : NULL;

	return found ? *found : NULL;
}

const char *roster_host(const struct launch *launch, int number)
{
	const struct rank *rank = roster_rank(launch, number);

	return rank ? rank->host : "no trace";
}
