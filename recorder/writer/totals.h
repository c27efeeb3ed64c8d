/* The rows that sum traffic, by channel and by all-to-all peer. */
#ifndef REC_TOTALS_H
#define REC_TOTALS_H

#include "recorder/writer/pending.h"

void total_channel(struct lane *lane, const struct nt_transfer *row,
		   const struct transfer_progress *progress);
void total_message(const struct pending *message, int64_t end_ns);

/* One message of an all-to-all that has not finished. */
void list_message(const struct pending *message, enum nt_table_id table, enum nt_status status);

#endif
