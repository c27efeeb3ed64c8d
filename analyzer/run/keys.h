/* For sorting, and for tables whose keys pack several numbers into 64 bits. */
#ifndef ANALYZER_KEYS_H
#define ANALYZER_KEYS_H

#include <stdint.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* g_int64_hash() looks only at the low half. */
static inline unsigned hash_of_key(const void *key)
{
	return *(const uint64_t *)key * 0x9e3779b97f4a7c15u >> 32;
}

#endif
