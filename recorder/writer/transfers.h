/* The rows of an operation's network traffic with one peer. */
#ifndef REC_TRANSFERS_H
#define REC_TRANSFERS_H

#include "recorder/writer/pending.h"

/* `pending` is NULL where the operation is not at hand. */
struct nt_transfer transfer_row(const struct member *member, const struct pending *pending,
				const struct transfer_progress *progress);

/* Adds it to the operation's row for that peer and direction. False without memory. */
bool transfer_fold(struct pending *pending, const struct nt_transfer *row);

void transfer_write(struct lane *lane, enum nt_table_id table, const struct nt_transfer *row);

#endif
