/* The files of a node's trace. The oldest are deleted, so that it stays within a size. */
#ifndef SAMPLER_SEGMENTS_H
#define SAMPLER_SEGMENTS_H

#include "formats/trace/output.h"

#include <glib.h>
#include <stdbool.h>

struct segments {
	char *stem; /* of their paths */
	uint64_t max_size;
	GArray *closed_sizes; /* uint64_t, of those that stay, oldest first */

	/* The one that is being written. */
	unsigned number;
	char *path;
	int fd;
	struct nt_output *output;
};

/* Makes the first file. On failure it sets errno, and holds nothing. */
bool segments_open(struct segments *segments, const char *stem, uint64_t max_size);

/* Begins the next file if this one is full. Whether it did. */
bool segments_rotate(struct segments *segments);

#endif
