#include "samples/host/fail.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	/* It quotes the input, and goes to a terminal. */
	for (char *at = message; *at; at++)
		if (iscntrl((unsigned char)*at))
			*at = '?';
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
	exit(2);
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		fail("out of memory");
	return memory;
}

void *make_room(void *array, size_t *capacity, size_t index, size_t size)
{
	if (index < *capacity)
		return array;

	size_t wanted = 2 * index + 2;
	char *grown = reallocarray(array, wanted, size);

	if (!grown)
		fail("out of memory");
	memset(grown + *capacity * size, 0, (wanted - *capacity) * size);
	*capacity = wanted;
	return grown;
}
