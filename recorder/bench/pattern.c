#include "recorder/bench/pattern.h"

#include <string.h>
#include <sys/param.h>

/* Whole numbers below the period sum exactly in a float, in any order, over 67,000 ranks. The
 * period is prime, so that data moved by a power of two shows. */
enum { PERIOD = 251, CHUNK = PERIOD * 4096 };

static float expected[CHUNK], found[CHUNK];

/* Sets the start of `expected` to the sum of some ranks' inputs, from element `offset` on. */
static void expect(int first_rank, int last_rank, size_t offset, size_t count)
{
	for (size_t i = 0; i < PERIOD; i++) {
		size_t position = (offset + i) % PERIOD, sum = 0;

		for (int rank = first_rank; rank <= last_rank; rank++)
			sum += (position * (1 + rank % (PERIOD - 1)) + rank) % PERIOD;
		expected[i] = sum;
	}
	for (size_t i = PERIOD; i < MIN(count, CHUNK); i += PERIOD)
		memcpy(expected + i, expected, PERIOD * sizeof(float));
}

void pattern_fill(const struct gpu *gpu, size_t count)
{
	expect(gpu->rank, gpu->rank, 0, count);
	for (size_t done = 0; done < count; done += CHUNK)
		CUDA(cudaMemcpy(gpu->input + done, expected,
				MIN(CHUNK, count - done) * sizeof(float), cudaMemcpyHostToDevice));
}

static size_t count_unexpected(const float *output, size_t count)
{
	size_t wrong = 0;

	for (size_t done = 0; done < count; done += CHUNK) {
		size_t length = MIN(CHUNK, count - done);

		CUDA(cudaMemcpy(found, output + done, length * sizeof(float),
				cudaMemcpyDeviceToHost));
		for (size_t i = 0; i < length; i++)
			wrong += found[i] != expected[i];
	}
	return wrong;
}

size_t pattern_count_wrong(const struct gpu *gpu, const struct function *function, size_t count)
{
	int parts = function->origin == EACH_RANK_IN_TURN ? gpu->ranks : 1;
	size_t offset = function->scatters ? gpu->rank * count : 0, wrong = 0;

	if (function->only_root_receives && gpu->rank != 0)
		return 0;
	for (int part = 0; part < parts; part++) {
		int first = function->origin == PREVIOUS_RANK
				    ? (gpu->rank + gpu->ranks - 1) % gpu->ranks
				    : part;

		expect(first, function->origin == SUM_OF_ALL ? gpu->ranks - 1 : first, offset,
		       count);
		wrong += count_unexpected(gpu->output + part * count, count);
	}
	return wrong;
}
