#include "analyzer/team/parcel.h"

#include <string.h>

void parcel_clear(Parcel *parcel)
{
	g_free(parcel->bytes);
	*parcel = (Parcel){ 0 };
}

void parcel_put(Parcel *parcel, const void *value, size_t size)
{
	if (!size)
		return;
	if (parcel->size + size > parcel->capacity) {
		parcel->capacity = 2 * (parcel->size + size);
		parcel->bytes = g_realloc(parcel->bytes, parcel->capacity);
	}
	memcpy(parcel->bytes + parcel->size, value, size);
	parcel->size += size;
}

void carry_bytes(Parcel *parcel, void *value, size_t size)
{
	if (!parcel->incoming || !size) {
		parcel_put(parcel, value, size);
		return;
	}
	g_assert(size <= parcel->size - parcel->read);
	memcpy(value, parcel->bytes + parcel->read, size);
	parcel->read += size;
}

void *carry_block(Parcel *parcel, void *block, size_t size)
{
	size = block ? size : 0;
	CARRY(parcel, size);
	if (parcel->incoming)
		block = g_malloc(size);
	carry_bytes(parcel, block, size);
	return block;
}

char *carry_text(Parcel *parcel, char *text)
{
	return carry_block(parcel, text, text && !parcel->incoming ? strlen(text) + 1 : 0);
}

void carry_array(Parcel *parcel, GArray *array)
{
	unsigned length = array->len;

	CARRY(parcel, length);
	g_array_set_size(array, length);
	carry_bytes(parcel, array->data, (size_t)length * g_array_get_element_size(array));
}

void carry_set(Parcel *parcel, GHashTable *set, size_t size,
	       void (*carry_more)(Parcel *parcel, void *item, void *data), void *data)
{
	unsigned count = g_hash_table_size(set);
	g_autofree void **items =
		parcel->incoming ? NULL : g_hash_table_get_keys_as_array(set, NULL);

	CARRY(parcel, count);
	for (unsigned i = 0; i < count; i++) {
		void *item = items ? items[i] : g_malloc(size);

		carry_bytes(parcel, item, size);
		carry_more(parcel, item, data);
		if (!items)
			g_hash_table_add(set, item);
	}
}
