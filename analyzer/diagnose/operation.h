/* One rank's operation, kept after its batch is gone. */
#ifndef ANALYZER_DIAGNOSE_OPERATION_H
#define ANALYZER_DIAGNOSE_OPERATION_H

#include "analyzer/run/sweep.h"

struct operation {
	const struct comm *comm; /* NULL for none */
	int comm_rank;
	struct nt_operation row; /* with aligned times */
};

struct operation operation_from(const struct op_batch *batch, size_t row);

/* After its bytes have been carried, with another process's pointer in them. */
void operation_mend(Parcel *parcel, const struct launch *launch, struct operation *operation);

void operations_carry(Parcel *parcel, const struct launch *launch, GArray *operations);

/* For the other end of a message, the call that matches it. */
struct operation operation_seen_by(const struct operation *operation, const struct rank *rank);

/* "AllReduce 41 of 512 KiB in communicator dp0 (0x...)", or "Send 7 of 4 MiB to rank 9 in ...". */
char *operation_words(const struct operation *operation);

/* "AllReduce of 131072 ncclFloat32", with the root where there is one. */
char *operation_arguments(const struct operation *operation);

char *comm_words(const struct comm *comm);

/* "rank 13 (node01)", or with `gpu` "rank 13 (node01, GPU 0000:1b:00.0)". */
char *rank_words(const struct rank *rank, bool gpu);

/* Upper-cases the first letter in place, for the start of a sentence. */
char *capitalised(char *text);

#endif
