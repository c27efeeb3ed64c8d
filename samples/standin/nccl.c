/* Stands in for libnccl.so.2: the logger, and the version that plugins look up beside it. */
#include "samples/host/abi.h"
#include "samples/standin/standin.h"

#include <stdarg.h>
#include <stdio.h>

nccl_logger standin_log;
int ncclGetVersion(int *version);

static int nccl_version;
static bool printing;

void standin_configure_nccl(int version, bool print_log)
{
	nccl_version = version;
	printing = print_log;
}

#ifndef WITHOUT_VERSION
int ncclGetVersion(int *version)
{
	*version = nccl_version;
	return 0;
}
#endif

void standin_log(int level, unsigned long flags, const char *file, int line, const char *format,
		 ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.*): wrong for a file that is compiled twice */
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (printing)
		fprintf(stderr, "NCCL %s %s\n", level == 2 ? "WARN" : "INFO", message);
}
