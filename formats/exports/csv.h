/* RFC 4180 in UTF-8, with no text that a spreadsheet would take for a formula. */
#ifndef FORMATS_EXPORTS_CSV_H
#define FORMATS_EXPORTS_CSV_H

#include "formats/exports/sheet.h"

#include <glib.h>

void csv_append_heading(GString *text, const struct sheet *sheet);
void csv_append_rows(GString *text, const struct sheet *sheet, const void *rows, size_t count);

#endif
