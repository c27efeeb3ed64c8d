/* The launching side: groups, API calls, and the tasks that NCCL makes of them. Everything is
 * numbered here, before it can be dropped. Each start returns the event's handle. */
#ifndef REC_CALLS_H
#define REC_CALLS_H

#include "recorder/plugin/abi.h"
#include "recorder/plugin/comms.h"

handle_t group_start(struct comm *comm, bool captured);
void group_stop(handle_t group);

handle_t call_start(struct comm *comm, handle_t group, const char *func, size_t count,
		    const char *type, int root, bool captured);
void launch_start(struct comm *comm, handle_t group);
handle_t plan_start(struct comm *comm);

/* `call` is 0 before v5. */
handle_t coll_start(struct comm *comm, handle_t call, handle_t plan, const struct coll_fields *coll,
		    const struct plan_fields *choice);
handle_t p2p_start(struct comm *comm, handle_t call, handle_t plan, const struct p2p_fields *p2p,
		   unsigned channels);
void copy_engine_start(struct comm *comm, handle_t call, const struct coll_fields *coll);

#endif
