/* The rows about traffic: transfers, and the totals by channel and by all-to-all peer. */
#ifndef REC_TOTALS_H
#define REC_TOTALS_H

#include "recorder/writer/pending.h"

/* `pending` is NULL where the operation is not at hand. */
struct nt_transfer transfer_row(const struct member *member, const struct pending *pending,
				const struct transfer_progress *progress);

/* Adds it to the operation's row for that peer and direction. False without memory. */
bool transfer_fold(struct pending *pending, const struct nt_transfer *row);

void transfer_write(struct lane *lane, enum nt_table_id table, const struct nt_transfer *row);

void total_channel(struct lane *lane, const struct nt_transfer *row,
		   const struct transfer_progress *progress);
void total_message(const struct pending *message, int64_t end_ns);

/* One message of an all-to-all that has not finished. */
void list_message(const struct pending *message, enum nt_table_id table, enum nt_status status);

#endif
