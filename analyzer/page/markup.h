/* Writes HTML. */
#ifndef ANALYZER_PAGE_MARKUP_H
#define ANALYZER_PAGE_MARKUP_H

#include "analyzer/page/grid.h"
#include "analyzer/text/units.h"

/* The format is markup. Every argument stays text, in an element or a quoted attribute. */
void html(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Opens a table and writes its headings, as table_new() takes them. */
void html_table(GString *page, const char *name, const char *headings);
void html_table_end(GString *page, unsigned shown, unsigned rows);

/* The first `most` sentences, and how many more there are. */
void html_list(GString *page, const GPtrArray *sentences, unsigned most);

/* "1,234,567" */
struct words text_count(uint64_t count);

/* "rank 8", or "ranks 8-15" */
struct words text_band(const struct bands *bands, unsigned band);

#endif
