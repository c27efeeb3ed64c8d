/* Under --mpi, only the lead runs the command. The other processes wait for its orders, each of
 * which has them join it in opening a run or in a sweep. */
#ifndef ANALYZER_ORDERS_H
#define ANALYZER_ORDERS_H

#include "analyzer/run/sweep.h"
#include "analyzer/team/team.h"

/* Joins the processes that were started together, as team_join() does. It returns only
 * in the lead. The others exit when the lead does. */
bool orders_begin(const char *module, complain_fn *complain, GError **error);

/* This process alone, without --mpi. */
const Team *orders_team(void);

/* Returns the number by which the others know the run. */
unsigned order_opening(GPtrArray *files, unsigned jobs);
void order_closing(const Run *run);

/* False, with no order given, if the lead must do it alone. */
bool order_sweep(const struct launch *launch, const struct sweep_range *range,
		 const struct visitor *visitors, size_t visitor_count);

/* The work that every process then does. `named` are the files that the user named one by one. */
Run *run_open_together(const Team *team, GPtrArray *files, GHashTable *named, unsigned jobs,
		       GError **error);
bool sweep_together(const Team *team, struct launch *launch, const struct sweep_range *range,
		    const struct visitor *visitors, size_t visitor_count,
		    struct clock_report *clocks, GError **error);

#endif
