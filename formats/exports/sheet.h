/* Describes a table of C structs, for the writers of CSV and HDF5. */
#ifndef FORMATS_EXPORTS_SHEET_H
#define FORMATS_EXPORTS_SHEET_H

#include "formats/trace/names.h"

#include <stddef.h>

/* What is absent is negative in the signed kinds, NaN in SHEET_REAL and NULL in SHEET_TEXT. */
enum sheet_kind {
	SHEET_INT32,
	SHEET_INT64,
	SHEET_COUNT, /* uint64_t */
	SHEET_HASH,  /* likewise, but read in hexadecimal */
	SHEET_REAL,  /* double */
	SHEET_FLAG,  /* bool */
	SHEET_NAME,  /* uint8_t, from a vocabulary */
	SHEET_TEXT,  /* const char *, which need not be UTF-8 */
};

struct sheet_column {
	const char *name;
	size_t offset;
	enum sheet_kind kind;
	const char *units; /* or NULL */
	const struct nt_vocabulary *vocabulary;
};

struct sheet {
	const char *name;
	size_t row_size;
	const struct sheet_column *columns;
	size_t column_count;
};

#endif
