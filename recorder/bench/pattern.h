/* The data that the ranks send, and the check of every element that they receive. */
#ifndef BENCH_PATTERN_H
#define BENCH_PATTERN_H

#include "recorder/bench/functions.h"

void pattern_fill(const struct gpu *gpu, size_t count);

/* The elements of the output that differ from what the function must leave there. */
size_t pattern_count_wrong(const struct gpu *gpu, const struct function *function, size_t count);

#endif
