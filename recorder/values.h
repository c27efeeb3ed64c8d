/* The values of NCCL_REC_* variables, as people type them. Needs only libc. */
#ifndef REC_VALUES_H
#define REC_VALUES_H

#include <stdint.h>

enum { LONGEST_VALUE = 64 };

/* A variable that holds a number and its unit. */
struct quantity {
	const char *name;
	const char *wanted; /* in words */
	const struct unit *units;
	int64_t smallest, fallback;
};

extern const struct quantity max_size_variable, flush_variable; /* in bytes, and nanoseconds */

/* The fallback if it is not set, and -1 if its value is bad. */
int64_t quantity_read(const struct quantity *variable);

/* Without the quotes and line ends that an environment file leaves around a value. NULL if empty.
 */
const char *bare_setting(const char *name, char value[LONGEST_VALUE]);

#endif
