#ifndef ANALYZER_DIFF_VIEWS_H
#define ANALYZER_DIFF_VIEWS_H

#include "analyzer/compare/comparison.h"

#include <jansson.h>

json_t *diff_json(const Comparison *comparison);
void diff_print(const Comparison *comparison, bool all_rows);

#endif
