#ifndef ANALYZER_REPORT_ENDING_H
#define ANALYZER_REPORT_ENDING_H

#include "analyzer/report/report.h"

/* Fills in `finished`, `exit_status` and `ending`. */
void report_ending(Report *report);

#endif
