/* Joins the callbacks' messages into pending operations. */
#ifndef REC_JOIN_H
#define REC_JOIN_H

#include "recorder/writer/pending.h"

void join_start(void);
void join_message(const struct message *message);

/* The time of the latest message. */
int64_t join_latest_ns(void);

bool join_has_live_comms(void);

/* NULL if that slot has no lane to write to. */
struct member *join_member(unsigned slot);
unsigned join_slots_used(void);

/* Decides what the calls that never became tasks were. */
void join_resolve_calls(struct member *member);

/* Whether a call that has not become a task seems to be one that has no other events. */
bool join_call_looks_bare(const struct pending *call);

/* Takes the callbacks' counts and notes into the lane. */
void join_count_drops(struct lane *lane);

/* After a closing communicator's operations have retired. */
void join_release(struct member *member);

#endif
