/* Those who listen to a sweep. */
#ifndef ANALYZER_AUDIENCE_H
#define ANALYZER_AUDIENCE_H

#include "analyzer/run/sweep.h"

struct audience {
	const struct visitor *visitors;
	size_t count;
	const struct sweep_range *range;
	struct mailbag *mailbag; /* for rows of messages; NULL in one process */
};

#endif
