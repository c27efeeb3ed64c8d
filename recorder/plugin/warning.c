#include "recorder/plugin/warning.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum { LOG_WARN = 2, LOG_PROFILE = 0x4000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static nccl_logger *nccl_log;
static char text[640];
static bool shown;

static void show(void)
{
	if (shown || !text[0] || !nccl_log)
		return;
	nccl_log(LOG_WARN, LOG_PROFILE, "ncclrec", 0, "ncclrec: %s", text);
	shown = true;
}

void warning_set_logger(nccl_logger *logger)
{
	pthread_mutex_lock(&lock);
	nccl_log = logger;
	show();
	pthread_mutex_unlock(&lock);
}

void warn_once(const char *format, ...)
{
	va_list arguments;

	pthread_mutex_lock(&lock);
	va_start(arguments, format);
	if (!text[0])
		vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	show();
	pthread_mutex_unlock(&lock);
}

void warning_reset_after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
}
