/* GLib aborts when memory or threads run out, and jansson leaves values out. */
#ifndef ANALYZER_CLI_EXHAUSTION_H
#define ANALYZER_CLI_EXHAUSTION_H

/* From now on either ends the program as any failure does: one line, no draft left, status 2. */
void exhaustion_is_a_failure(void);

#endif
