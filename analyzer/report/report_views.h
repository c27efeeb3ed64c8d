#ifndef ANALYZER_REPORT_VIEWS_H
#define ANALYZER_REPORT_VIEWS_H

#include "analyzer/job/report.h"

#include <jansson.h>

json_t *report_json(const Report *report);
void report_print(const Report *report, bool all_rows);

/* Each kind of machine once, and what the host checks found. */
void machines_print(GPtrArray *machines, bool all_rows);

#endif
