/* Bytes on their way between the processes of one build. Each call writes to an outgoing parcel or
 * reads from an incoming one, so one function describes both ends and they cannot drift apart. */
#ifndef ANALYZER_PARCEL_H
#define ANALYZER_PARCEL_H

#include <glib.h>
#include <stdbool.h>

/* Starts zeroed, and outgoing. */
typedef struct parcel {
	char *bytes;
	size_t size, capacity, read;
	bool incoming;
} Parcel;

void parcel_clear(Parcel *parcel);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parcel, parcel_clear)

static inline bool parcel_has_more(const Parcel *parcel)
{
	return parcel->read < parcel->size;
}

/* For an outgoing parcel only. */
void parcel_put(Parcel *parcel, const void *value, size_t size);

void carry_bytes(Parcel *parcel, void *value, size_t size);
#define CARRY(parcel, value) carry_bytes(parcel, &(value), sizeof(value))

/* A struct from `member` to its end. */
#define CARRY_FROM(parcel, pointer, member)                                                        \
	carry_bytes(parcel, &(pointer)->member,                                                    \
		    sizeof(*(pointer)) - offsetof(typeof(*(pointer)), member))

/* These replace what the receiver had. A block or a text may be NULL, and is the caller's. */
void *carry_block(Parcel *parcel, void *block, size_t size);
char *carry_text(Parcel *parcel, char *text);
void carry_array(Parcel *parcel, GArray *array);

/* Adds to the receiver's set of structs of `size` bytes, each hashed by its plain fields.
 * `carry_more` then mends an item's pointers. */
void carry_set(Parcel *parcel, GHashTable *set, size_t size,
	       void (*carry_more)(Parcel *parcel, void *item, void *data), void *data);

#endif
