/* Numbers and times as people type them. */
#ifndef SAMPLES_NUMBERS_H
#define SAMPLES_NUMBERS_H

#include <stdint.h>

int64_t integer_option(const char *name, const char *text, int64_t least, int64_t most);
/* "50ms", "1.5s" or plain seconds, in nanoseconds; -1 if it is none of these. */
int64_t parse_duration(const char *text);

#endif
