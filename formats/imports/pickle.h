/* Reads Python pickles of plain data, protocols 2 to 5. Nothing is imported, built or called. */
#ifndef FORMATS_IMPORTS_PICKLE_H
#define FORMATS_IMPORTS_PICKLE_H

#include "formats/imports/json_input.h"

enum {
	PICKLE_FIRST_BYTE = 0x80,
	PICKLE_MOST_DEPTH = 32,
	PICKLE_MOST_VALUES = 8 << 20, /* a shared one counts each time, a text once per 64 bytes */
};

/* Tuples become arrays. Keys must be texts, and whole numbers fit 64 bits. The caller begins and
 * ends a ration. */
json_t *pickle_read(const uint8_t *bytes, size_t size, GError **error);

#endif
