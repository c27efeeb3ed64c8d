#include "formats/exports/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Where the list separator is a semicolon or a tab, a spreadsheet begins a cell after one, and
 * after a line break, whatever the quotes say. */
static void append_text(GString *text, const char *value)
{
	g_autofree char *valid = g_utf8_make_valid(value, -1);
	bool may_begin_cell = true;

	g_string_append_c(text, '"');
	for (const char *at = valid; *at; at++) {
		if (may_begin_cell && strchr("=+-@", *at))
			g_string_append_c(text, '\'');
		if (*at == '"')
			g_string_append_c(text, '"');
		g_string_append_c(text, *at);
		may_begin_cell = strchr(";\t\r\n", *at) || (may_begin_cell && strchr(" \"", *at));
	}
	g_string_append_c(text, '"');
}

#define APPEND_NUMBER(text, ...)                                                                   \
	do {                                                                                       \
		char digits[32];                                                                   \
		g_string_append_len(text, digits,                                                  \
				    g_snprintf(digits, sizeof(digits), __VA_ARGS__));              \
	} while (0)

static void append_integer(GString *text, int64_t value)
{
	if (value >= 0)
		APPEND_NUMBER(text, "%" PRId64, value);
}

static void append_real(GString *text, double value)
{
	if (value >= 0 && value < 0x1p63 && value == floor(value))
		append_integer(text, (int64_t)value);
	else if (isfinite(value))
		APPEND_NUMBER(text, "%.15g", value);
}

static void append_cell(GString *text, const struct sheet_column *column, const void *field)
{
	switch (column->kind) {
	case SHEET_INT32:
		append_integer(text, *(const int32_t *)field);
		break;
	case SHEET_INT64:
		append_integer(text, *(const int64_t *)field);
		break;
	case SHEET_COUNT:
		APPEND_NUMBER(text, "%" PRIu64, *(const uint64_t *)field);
		break;
	case SHEET_HASH:
		APPEND_NUMBER(text, "0x%016" PRIx64, *(const uint64_t *)field);
		break;
	case SHEET_REAL:
		append_real(text, *(const double *)field);
		break;
	case SHEET_FLAG:
		g_string_append(text, *(const bool *)field ? "true" : "false");
		break;
	case SHEET_NAME:
		g_string_append(text, nt_name(column->vocabulary, *(const uint8_t *)field));
		break;
	case SHEET_TEXT:
		if (*(const char *const *)field)
			append_text(text, *(const char *const *)field);
	}
}

static void end_cell(GString *text, const struct sheet *sheet, size_t column)
{
	g_string_append(text, column + 1 < sheet->column_count ? "," : "\r\n");
}

void csv_append_heading(GString *text, const struct sheet *sheet)
{
	for (size_t c = 0; c < sheet->column_count; c++) {
		g_string_append(text, sheet->columns[c].name);
		end_cell(text, sheet, c);
	}
}

void csv_append_rows(GString *text, const struct sheet *sheet, const void *rows, size_t count)
{
	for (const char *row = rows; count--; row += sheet->row_size) {
		for (size_t c = 0; c < sheet->column_count; c++) {
			append_cell(text, &sheet->columns[c], row + sheet->columns[c].offset);
			end_cell(text, sheet, c);
		}
	}
}
