/* Which tasks have kernel or transfer messages that the writer has not reached yet. The callbacks'
 * tables show the present, so to a writer that is behind, such a task looks as if it had none. */
#ifndef REC_BACKLOG_H
#define REC_BACKLOG_H

#include "recorder/plugin/messages.h"

void backlog_forget_all(void);

/* Reads ahead to the end of the queue. False if it could not get that far. */
bool backlog_survey(void);

/* For every message that leaves the queue. */
void backlog_cross_off(const struct message *message);

bool backlog_has(unsigned slot, uint32_t task);

#endif
