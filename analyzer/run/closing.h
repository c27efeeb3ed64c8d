/* Tells when no one else will join a meeting. */
#ifndef ANALYZER_CLOSING_H
#define ANALYZER_CLOSING_H

#include "analyzer/run/matched.h"
#include "analyzer/run/meetings.h"

/* Closes each stream's meetings in order, as far as it can. At home, it tells the audience. */
void close_streams(struct matched_comm *matched, const struct meeting_round *round,
		   const struct audience *audience);

#endif
