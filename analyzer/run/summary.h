/* What one file's head and tail say: who wrote it, and how it ended. */
#ifndef ANALYZER_SUMMARY_H
#define ANALYZER_SUMMARY_H

#include "analyzer/run/reader.h"
#include "analyzer/team/parcel.h"

struct summary {
	struct segment segment;
	char *problem;	 /* why it cannot be used, or NULL */
	bool unreadable; /* the problem is not the file's own, so the run would be silently short */

	GHashTable *facts;
	GPtrArray *fact_keys; /* the table's own, in the file's order */
	/* struct nt_communicator by index, with names of their own; opened_ns 0 if none */
	GArray *comms;
	struct nt_heartbeat last;
	GArray *open_operations, *open_transfers, *open_messages;
	bool open_lost;
};

void summary_read(struct summary *summary, const char *path, Reader *reader);
/* An incoming parcel fills in a zeroed summary. */
void summary_carry(Parcel *parcel, struct summary *summary);
void summary_clear(struct summary *summary);

/* `fallback` unless the fact is there and is a whole number. */
int64_t fact_number(GHashTable *facts, const char *key, int64_t fallback);

#endif
