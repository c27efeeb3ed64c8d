/* Reads a transcript of one process's profiler callbacks. docs/samples.md has the format. */
#ifndef SAMPLES_TRANSCRIPT_H
#define SAMPLES_TRANSCRIPT_H

#include "samples/host/profiler.h"

enum verb { INIT, FINALIZE, START, STATE, STOP, SLEEP, FORK, EXIT, KILL, SIGNAL };
enum { MAX_THREADS = 1024, MAX_CAUSES = 3 };

struct line {
	int64_t time;
	enum verb verb;
	int thread;
	/* The lines that must have been played first, counted from 1; 0 is none. */
	size_t causes[MAX_CAUSES];
	struct communicator *comm;
	struct event *event, *parent, *group;
	struct descriptor descriptor;
	int state;
	uint64_t value; /* a state's argument, milliseconds of sleep, or a signal */
};

/* NULL or "-" is standard input. */
void transcript_open(const char *path);
/* False at the end. A bad line ends the program. What a line points to is never freed. */
bool transcript_read(struct line *line);

#endif
