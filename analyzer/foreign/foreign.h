/* Writes a rank's trace from what another tool recorded of it. */
#ifndef ANALYZER_FOREIGN_H
#define ANALYZER_FOREIGN_H

#include "analyzer/import/import.h"

struct foreign_rank {
	const char *identity;
	GHashTable *facts;
	GArray *comms;	    /* struct nt_communicator */
	GArray *operations; /* struct nt_operation, finished or not */
	int64_t start_ns, end_ns;
	enum nt_ending ending;
};

/* Keys are literals; an empty value is left out. */
GHashTable *foreign_facts_new(void);
void foreign_fact(GHashTable *facts, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Writes one rank's trace. It reorders the operations. */
bool foreign_write(Import *import, const struct foreign_rank *rank, GError **error);

#endif
