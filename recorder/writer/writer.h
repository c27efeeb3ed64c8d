/* The thread that turns the callbacks' messages into frames. It never waits for the disk, unless
 * the user chose to block: a second thread does (spool.h). */
#ifndef REC_WRITER_H
#define REC_WRITER_H

#include "recorder/plugin/probe.h"
#include "recorder/plugin/settings.h"

struct process {
	struct settings settings;
	struct versions versions;
	int interface;
};

/* `process` must outlive the threads, which run until the process ends. */
bool writer_start(const struct process *process);

/* Writes everything so far, and waits for it unless the disk has stalled. */
void writer_flush(bool exiting);

#endif
