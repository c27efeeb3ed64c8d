/* The operations that are timed, and what each must leave in a GPU's output. */
#ifndef BENCH_FUNCTIONS_H
#define BENCH_FUNCTIONS_H

#include "formats/trace/names.h"
#include "recorder/bench/job.h"

enum { FUNCTION_COUNT = 7 };

/* Whose input a part of the output holds. */
enum origin { SUM_OF_ALL, EACH_RANK_IN_TURN, ROOT, PREVIOUS_RANK };

struct function {
	const char *name; /* nccl-tests' */
	enum nt_func func;
	/* Called within a group. `count` is the floats of one part. */
	void (*issue)(const struct gpu *gpu, size_t count);
	enum origin origin;
	bool scatters; /* rank r gets part r of the input */
	bool only_root_receives;
};

extern const struct function functions[FUNCTION_COUNT];

#endif
