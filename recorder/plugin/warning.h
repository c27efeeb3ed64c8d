/* The plugin's only output: one warning a process, through NCCL's logger. */
#ifndef REC_WARNING_H
#define REC_WARNING_H

#include "recorder/plugin/abi.h"

/* NULL once NCCL may be gone. A warning waits until there is a logger. */
void warning_set_logger(nccl_logger *logger);

void warn_once(const char *format, ...) __attribute__((format(printf, 1, 2)));

void warning_reset_after_fork(void);

#endif
