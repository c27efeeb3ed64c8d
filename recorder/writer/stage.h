/* Makes a pending operation's rows. An all-to-all's messages are its parts and give one row. */
#ifndef REC_STAGE_H
#define REC_STAGE_H

#include "recorder/writer/pending.h"

static inline struct pending *first_part(struct pending *pending)
{
	return pending->leader ? pending->first_message : pending;
}

static inline struct pending *next_part(const struct pending *part)
{
	return part->next_message;
}

bool stage_exchange_is_proven(struct pending *leader);

/* That of its least advanced part. */
enum nt_status stage_status(struct pending *pending);

/* `table` is NT_OPERATIONS or NT_OPEN_OPERATIONS; its transfers and messages go alongside. */
void stage_operation(struct pending *pending, enum nt_table_id table, enum nt_status status,
		     unsigned flags);

#endif
