#include "analyzer/text/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

void progress_show(struct progress_line *line, const char *activity, double fraction)
{
	int64_t now_us = g_get_monotonic_time();

	if (!line->next_us)
		line->next_us = isatty(STDERR_FILENO) ? now_us + G_USEC_PER_SEC : INT64_MAX;
	if (now_us < line->next_us)
		return;
	line->next_us = now_us + G_USEC_PER_SEC / 4;
	line->shown = true;
	/* The cursor stays at the start, so whatever is printed next takes the line over. */
	fprintf(stderr, "\033[K%s: %.0f%%\r", activity, 100 * CLAMP(fraction, 0, 1));
}

void progress_clear(struct progress_line *line)
{
	if (line->shown)
		fputs("\033[K", stderr);
	*line = (struct progress_line){ 0 };
}
