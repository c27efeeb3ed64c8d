/* Copies the part of one trace that an extract keeps. */
#ifndef ANALYZER_EXTRACT_COPY_H
#define ANALYZER_EXTRACT_COPY_H

#include "analyzer/extract/anonymizer.h"

struct copy_order {
	const struct rank *rank; /* one of these two is NULL */
	const struct context *context;
	int64_t from_ns, to_ns; /* on its own clock; INT64_MIN and INT64_MAX where it is not cut */
	int world;
	bool lacks_ranks;
	Anonymizer *anonymizer; /* or NULL */
	const char *folder;	/* for messages */
	void (*progress)(void *data, double fraction);
	void *data;
};

/* Writes to `fd`, a new file. */
bool copy_trace(const struct copy_order *order, int fd, GError **error);

#endif
