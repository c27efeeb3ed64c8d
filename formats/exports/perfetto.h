/* Encodes Perfetto's track events. A trace is the bytes of any number of sequences, joined in any
 * way that keeps each one's order. Each sequence has tracks of its own, and one thread. */
#ifndef FORMATS_EXPORTS_PERFETTO_H
#define FORMATS_EXPORTS_PERFETTO_H

#include <glib.h>
#include <stdint.h>

typedef struct perfetto Perfetto;

enum { PERFETTO_MOST_ARGUMENTS = 12 };

/* Names and categories are kept by address, so they are literals or outlive the sequence. */
struct perfetto_event {
	const char *category, *name;
	size_t count;
	struct perfetto_argument {
		const char *name;
		const char *text; /* NULL for a number */
		uint64_t number;
	} arguments[PERFETTO_MOST_ARGUMENTS];
};

static inline void perfetto_number(struct perfetto_event *event, const char *name, uint64_t number)
{
	event->arguments[event->count++] = (struct perfetto_argument){ name, NULL, number };
}

/* Adds nothing for NULL. The text is UTF-8. */
static inline void perfetto_text(struct perfetto_event *event, const char *name, const char *text)
{
	if (text)
		event->arguments[event->count++] = (struct perfetto_argument){ name, text };
}

/* Viewers show a sequence as a process of that name and number, which is above 0. */
Perfetto *perfetto_new(uint32_t number, const char *name);
void perfetto_free(Perfetto *sequence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Perfetto, perfetto_free)

/* What it has encoded; the caller empties it. */
GByteArray *perfetto_bytes(Perfetto *sequence);

uint64_t perfetto_track(Perfetto *sequence, const char *name);
uint64_t perfetto_counter_track(Perfetto *sequence, const char *name);

/* A track's slices must nest. */
void perfetto_begin(Perfetto *sequence, uint64_t track, int64_t ns,
		    const struct perfetto_event *event);
void perfetto_end(Perfetto *sequence, uint64_t track, int64_t ns);
void perfetto_instant(Perfetto *sequence, uint64_t track, int64_t ns,
		      const struct perfetto_event *event);
void perfetto_count(Perfetto *sequence, uint64_t track, int64_t ns, double value);

#endif
