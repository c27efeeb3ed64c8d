/* The steps in which times are kept. Rounding is what lets noisy times compress. */
#ifndef REC_ROUNDING_H
#define REC_ROUNDING_H

#include <stdint.h>

enum { GPU_UNIT_NS = 32, WIRE_UNIT_NS = 64, HOST_UNIT_NS = 1024 };

static inline int64_t round_to(int64_t ns, int64_t unit)
{
	return (ns + unit / 2) & -unit;
}

#endif
