/* The JSON records of NVIDIA's NCCL Inspector, one a line or indented. */
#ifndef FORMATS_IMPORTS_INSPECTOR_LOG_H
#define FORMATS_IMPORTS_INSPECTOR_LOG_H

#include "formats/imports/json_input.h"
#include "formats/trace/rows.h"

enum { INSPECTOR_MOST_MIB = 64 << 10, INSPECTOR_MOST_RECORD_BYTES = 1 << 20 };

/* One finished operation. Its texts last until the visit returns. */
struct inspector_record {
	const char *host, *comm_name;
	int64_t pid, written_ns;
	uint64_t comm;
	int64_t rank, ranks, nodes;

	int64_t seq, peer; /* a message's number is its process's own; peer is -1 for the rest */
	uint64_t bytes;
	int64_t duration_ns;	    /* -1 if only the call was timed */
	int64_t issue_ns, start_ns; /* 0 unless the log is verbose */
	uint8_t func, algo, proto;
};

typedef bool inspector_visit(void *data, const struct inspector_record *record, GError **error);

/* A killed job leaves its last record cut short: `cut` tells of that, and it is no error. */
bool inspector_log_read(const char *path, inspector_visit *visit, void *data, bool *cut,
			GError **error);

#endif
