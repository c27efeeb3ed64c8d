#ifndef ANALYZER_JOB_ENDING_H
#define ANALYZER_JOB_ENDING_H

#include "analyzer/job/report.h"

/* Fills in `finished`, `exit_status` and `ending`. */
void report_ending(Report *report);

#endif
