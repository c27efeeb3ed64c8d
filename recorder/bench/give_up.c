#include "recorder/bench/give_up.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void give_up(const char *format, ...)
{
	char cause[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	fprintf(stderr, "ncclrec-bench: %s\n", cause);
	exit(EXIT_TROUBLE);
}
