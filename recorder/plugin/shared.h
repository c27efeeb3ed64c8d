/* Access to plain fields that one thread writes and another may read. */
#ifndef REC_SHARED_H
#define REC_SHARED_H

#include <stdbool.h>
#include <stdint.h>

#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define POKE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define BUMP(field, amount) POKE(field, PEEK(field) + (amount))
#define ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define RELEASE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

/* For fields with several writers. */
#define ADD(field, amount) __atomic_add_fetch(&(field), amount, __ATOMIC_ACQ_REL)
#define SWAP_IF(field, expected, value)                                                            \
	__atomic_compare_exchange_n(&(field), expected, value, false, __ATOMIC_ACQ_REL,            \
				    __ATOMIC_ACQUIRE)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* A frequent callback ends in a call to its rare part, and so has no registers to save. */
#define IN_EVERY_CALLER inline __attribute__((always_inline))
#define INLINE static IN_EVERY_CALLER
#define NOT_INLINED __attribute__((noinline))
#define APART static NOT_INLINED
#define WHOLE                                                                                      \
	__attribute__((flatten)) /* has all that it calls inside it, but for what is apart         \
				  */

/* Keeps an address in a register, where gcc would work it out again for each field. */
#define SETTLE(pointer) __asm__("" : "+r"(pointer))

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline int64_t least(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t most(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* For counters that wrap. */
static inline bool comes_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

#endif
