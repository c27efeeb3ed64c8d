/* Which of the members that disagree is wrong, and the finding that says so. */
#ifndef ANALYZER_BALLOT_H
#define ANALYZER_BALLOT_H

#include "analyzer/diagnose/finding.h"
#include "analyzer/diagnose/tails.h"

/* What each member called at one place in a communicator's order; comm is NULL where not known. */
struct ballot {
	const struct comm *comm;
	struct operation *calls;
	int64_t since_ns;
};

void ballot_report(const struct launch *launch, const struct ballot *ballot,
		   const struct tail *tails, GPtrArray *findings);

/* `first` is either end of the message. */
void ballot_report_message(const struct ballot *ballot, const struct operation *first,
			   GPtrArray *findings);

/* The caller writes its summary. `rank` may be NULL. */
struct finding *mismatch_add(GPtrArray *findings, const struct comm *comm, const struct rank *rank,
			     const struct launch *launch, int64_t since_ns);

/* For two ranks that disagree on the size of what passes between them. */
struct finding *mismatch_of_pair(GPtrArray *findings, const struct comm *comm, int source,
				 int destination, int64_t since_ns);

#endif
