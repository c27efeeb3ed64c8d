/* Lets a command that writes many files stop between two of them, and remove what it began. */
#ifndef ANALYZER_INTERRUPTION_H
#define ANALYZER_INTERRUPTION_H

#include "analyzer/error.h"

/* From the first call on, SIGINT, SIGTERM and SIGHUP wait; false once one has come. */
bool uninterrupted(GError **error);

#endif
