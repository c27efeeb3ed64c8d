/* What the processes of a sweep pass each other, besides meetings and clocks. */
#ifndef ANALYZER_HANDOVER_H
#define ANALYZER_HANDOVER_H

#include "analyzer/run/audience.h"
#include "analyzer/run/division.h"

/* Rows of messages on their way to their communicators' homes. */
struct mailbag *mailbag_new(const Division *division);
void mailbag_free(struct mailbag *mailbag);

/* Keeps the rows whose home is another process. Returns how many are left, at the front of `rows`.
 * One thread a rank. */
size_t mailbag_take(struct mailbag *mailbag, const struct rank *rank, struct nt_messages *rows,
		    size_t count);
bool mailbag_is_empty(const struct mailbag *mailbag);
void mailbag_deliver(struct mailbag *mailbag, const struct audience *audience);

/* Afterwards every process knows of the damage that any has found. It fails in all of them if the
 * lead has a file that another could not find. */
bool share_damage(const Division *division, GError **error);

/* Afterwards the lead's visitors are as if they had seen everything. */
void gather_visitors(const Division *division, const struct audience *audience);

#endif
