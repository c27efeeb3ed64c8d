/* Random numbers as a function of a key, so that no result depends on the order of evaluation. */
#ifndef SIM_RANDOM_H
#define SIM_RANDOM_H

#include <stdint.h>

static inline uint64_t mix(uint64_t key, uint64_t more)
{
	key = (key ^ key >> 31) * 0xd6e8feb86659fd93 + more + 0x9e3779b97f4a7c15;
	key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
	key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
	return key ^ key >> 32;
}

/* From 0 up to 1. */
static inline double uniform(uint64_t key)
{
	return (key >> 11) * 0x1p-53;
}

/* From -1 up to 1. */
static inline double either_way(uint64_t key)
{
	return 2 * uniform(key) - 1;
}

/* Close to normal, with a standard deviation of 1. */
static inline double bell(uint64_t key)
{
	int sum = (key & 0xffff) + (key >> 16 & 0xffff) + (key >> 32 & 0xffff) + (key >> 48);

	return (sum / 65536.0 - 2) * 1.732;
}

static inline uint64_t draw(uint64_t *state)
{
	return mix(0, ++*state);
}

#endif
