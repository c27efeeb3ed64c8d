/* Joins the callbacks' messages into pending operations. */
#ifndef REC_JOIN_H
#define REC_JOIN_H

#include "recorder/writer/pending.h"

void join_start(void);
void join_message(const struct message *message);

/* The time of the latest message. */
int64_t join_latest_ns(void);

/* Decides what the calls that never became tasks were. */
void join_resolve_calls(struct member *member);

/* Whether a call that has not become a task seems to be one that has no other events. */
bool join_call_looks_bare(const struct pending *call);

#endif
