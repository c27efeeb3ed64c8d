/* The drivers are small programs: any error ends them with one line and status 2. */
#ifndef SAMPLES_FAIL_H
#define SAMPLES_FAIL_H

#include <stddef.h>
#include <stdint.h>

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed. */
void *allocate(size_t count, size_t size);
/* Makes room for element `index` of an array, which may move. New elements are zero. */
void *make_room(void *array, size_t *capacity, size_t index, size_t size);

#endif
