#include "recorder/writer/sheet.h"

#include "recorder/plugin/shared.h"

#include <stdlib.h>
#include <string.h>

void *sheet_append(struct sheet *sheet, size_t stride, size_t capacity)
{
	if (!sheet->rows)
		sheet->rows = malloc(stride * capacity);
	if (!sheet->rows)
		return NULL;
	if (sheet->count == 0) {
		sheet->oldest_ns = INT64_MAX;
		sheet->newest_ns = INT64_MIN;
	}
	sheet->stride = stride;
	return memset(sheet->rows + stride * sheet->count++, 0, stride);
}

void *sheet_find(struct sheet *sheet, size_t stride, size_t capacity, uint64_t hash,
		 const void *key, bool (*same)(const void *row, const void *key))
{
	size_t slots = 2 * capacity, at = (hash * 0x9e3779b97f4a7c15u >> 32) * slots >> 32;
	void *row;

	if (!sheet->index)
		sheet->index = calloc(slots, sizeof(*sheet->index));
	if (!sheet->index)
		return NULL;
	for (; sheet->index[at]; at = (at + 1) % slots) {
		row = sheet->rows + (sheet->index[at] - 1) * stride;
		if (same(row, key))
			return row;
	}
	row = sheet_append(sheet, stride, capacity);
	if (row)
		sheet->index[at] = sheet->count;
	return row ? memcpy(row, key, stride) : NULL;
}

void sheet_note_time(struct sheet *sheet, int64_t time_ns)
{
	sheet->oldest_ns = least(sheet->oldest_ns, time_ns);
	sheet->newest_ns = most(sheet->newest_ns, time_ns);
}

void sheet_clear(struct sheet *sheet, size_t capacity)
{
	sheet->count = 0;
	if (sheet->index)
		memset(sheet->index, 0, 2 * capacity * sizeof(*sheet->index));
}
