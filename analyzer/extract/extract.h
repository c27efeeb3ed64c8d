/* Writes a part of a launch as a run of its own. */
#ifndef ANALYZER_EXTRACT_H
#define ANALYZER_EXTRACT_H

#include "analyzer/extract/anonymizer.h"
#include "analyzer/run/sweep.h"

struct extract {
	struct launch *launch;
	struct sweep_range range;
	GPtrArray *ranks;	/* those to keep */
	Anonymizer *anonymizer; /* or NULL */
	const char *folder;	/* new or empty; it appears whole or not at all */

	/* What came of it. */
	bool begins_earlier; /* to show how what is in flight at the end began */
	bool ends_later;     /* to keep the end, since nothing more happened */
	unsigned files;
	uint64_t bytes;
};

bool extract_write(struct extract *extract, GError **error);

#endif
