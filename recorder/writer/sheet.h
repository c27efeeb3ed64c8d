/* The rows of one table that wait to become a block. */
#ifndef REC_SHEET_H
#define REC_SHEET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sheet {
	char *rows;
	size_t stride, count;
	int64_t oldest_ns, newest_ns;
	uint16_t *index; /* only for tables of totals: a hash table of row + 1 */
};

/* Allocates on first use. NULL without memory; else a zeroed row. */
void *sheet_append(struct sheet *sheet, size_t stride, size_t capacity);

/* Like sheet_append(), but first looks for a row that `same` takes for `key`. */
void *sheet_find(struct sheet *sheet, size_t stride, size_t capacity, uint64_t hash,
		 const void *key, bool (*same)(const void *row, const void *key));

void sheet_note_time(struct sheet *sheet, int64_t time_ns);
void sheet_clear(struct sheet *sheet, size_t capacity);

#endif
