/* The command line of ncclrec-bench. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stddef.h>

struct options {
	size_t min_bytes, max_bytes;
	unsigned factor, iterations, warmups, timeout_s;
	unsigned gpus;	    /* of this process; 0 to let the launcher decide */
	unsigned functions; /* a bit for each of `functions` */
	const char *root;
};

struct options options_parse(int argc, char **argv);

#endif
