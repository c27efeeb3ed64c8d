/* The result of `ncclana check`. */
#ifndef ANALYZER_VERDICT_H
#define ANALYZER_VERDICT_H

#include "analyzer/error.h"

enum check_status { CHECK_PASS, CHECK_FAIL, CHECK_NOT_APPLICABLE, CHECK_NOT_MEASURED };
enum comparison { EXACTLY, AT_LEAST, AT_MOST, ABOVE };

struct check {
	const char *launch; /* its id; NULL for benchmarks and for the run as a whole */
	const char *name;
	const char *scope; /* what a limit applies to, or NULL */
	enum check_status status;
	enum comparison comparison;
	double expected, actual; /* NaN where there is none */
	const char *unit;	 /* NULL for a count */
	const char *detail;	 /* or NULL */
	const char *source;	 /* of the expected value, or NULL */
};

typedef struct verdict {
	GArray *checks; /* struct check; those of one launch are together */
	GStringChunk *texts;
} Verdict;

Verdict *verdict_new(void);
void verdict_free(Verdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_free)

/* Copies the texts. */
void verdict_add(Verdict *verdict, struct check check);

/* Likewise, with the status that comparing its values gives. */
void verdict_compare(Verdict *verdict, struct check check);

unsigned verdict_count(const Verdict *verdict, enum check_status status);
bool verdict_passed(const Verdict *verdict);

static inline bool check_passed(const struct check *check)
{
	return check->status == CHECK_PASS || check->status == CHECK_NOT_APPLICABLE;
}

#endif
