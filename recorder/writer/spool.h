/* The only code that touches the disk, on a thread of its own. Frames wait here compressed, so a
 * file system can stall for minutes before anything is lost. */
#ifndef REC_SPOOL_H
#define REC_SPOOL_H

#include "recorder/plugin/settings.h"

#include <stddef.h>

/* A rank's trace: a series of segment files. */
struct trace_file {
	char stem[200];

	/* The writer reads these. */
	uint64_t lost_operations, lost_events, lost_chunks;

	/* The disk thread's. */
	int fd;
	unsigned open_segment, oldest_segment;
	uint64_t open_size, total_size;
};

/* Whole frames, for one segment. */
struct chunk {
	struct chunk *next;
	struct trace_file *file;
	unsigned segment;
	uint64_t operations, events; /* lost if it is */
	bool final;		     /* may use the room that is kept for a trace's last words */
	size_t size;
	uint8_t bytes[];
};

void spool_start(const struct settings *settings);
void *spool_run(void *unused);

/* Takes the chunk over. It is counted as lost if there is no room. */
void spool_submit(struct chunk *chunk);

/* Whether the disk is so far behind that the room should be left to operations. */
bool spool_is_crowded(void);

/* False if the disk has stalled. */
bool spool_wait(void);

#endif
