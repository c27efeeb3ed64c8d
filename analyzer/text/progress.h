/* One line on standard error that tells how far long work has got. Only on a terminal, and only
 * once the work has taken a second. */
#ifndef ANALYZER_PROGRESS_H
#define ANALYZER_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress_line {
	int64_t next_us;
	bool shown;
};

void progress_show(struct progress_line *line, const char *activity, double fraction);
void progress_clear(struct progress_line *line);

#endif
