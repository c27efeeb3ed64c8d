/* A node's trace while it is written. Any thread may call these. After a failed write it goes
 * on trying, so a full disk costs only the time for which it was full. */
#ifndef SAMPLER_RECORDING_H
#define SAMPLER_RECORDING_H

#include "formats/trace/rows.h"

#include <glib.h>
#include <stdbool.h>

typedef struct recording Recording;

/* The readings of one moment, which one thread gathers. */
struct batch {
	Recording *recording;
	int64_t time_ns;
	GArray *samples;
};

/* Makes the folder and the first file. `warn` gets one line if a later write fails. */
Recording *recording_open(const char *folder, const char *host, void (*warn)(const char *line),
			  GError **error);

/* Both take effect at the next flush. A NULL value is left out. */
void recording_fact(Recording *recording, const char *key, const char *value);
void recording_host_fact(Recording *recording, const char *section, const char *key,
			 const char *value);
void recording_host_number(Recording *recording, const char *section, const char *key,
			   uint64_t value);

struct batch batch_begin(Recording *recording);
void batch_add(struct batch *batch, const char *source, const char *device, const char *metric,
	       uint64_t digits, uint8_t decimals);
/* Flushes about once a second. */
void batch_end(struct batch *batch);

void recording_flush(Recording *recording);

/* Flushes if nothing has for over a second. Returns when to call it again, in monotonic time. */
int64_t recording_keep_alive(Recording *recording);

/* The last flush. A thread that is stuck may still hold the recording, so it is never freed. */
void recording_end(Recording *recording, enum nt_ending ending);

#endif
