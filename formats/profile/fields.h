/* Reads a YAML mapping into a struct, by a table of its keys. */
#ifndef FORMATS_PROFILE_FIELDS_H
#define FORMATS_PROFILE_FIELDS_H

#include "formats/profile/document.h"

/* `name` is the value's dotted path, for messages. */
typedef bool value_reader(Document *document, const struct entry *entry, const char *name,
			  void *value);

/* A table ends with an empty field. */
struct field {
	const char *key;
	value_reader *read;
	void *value; /* NULL if it is only checked */
	bool required;
	const char *const *choices; /* for read_text: its only values, in any case */
};

/* An unknown key is an error. A null value counts as absent. */
bool read_fields(Document *document, const struct entry *entry, const char *name,
		 const struct field *fields);

value_reader read_text;	  /* const char *, not blank */
value_reader read_names;  /* GPtrArray * of const char * */
value_reader read_count;  /* unsigned, from 1 */
value_reader read_port;	  /* unsigned */
value_reader read_flag;	  /* bool */
value_reader read_amount; /* double, from 0 */
value_reader read_size;	  /* uint64_t, in bytes or with a unit */
value_reader read_any_mapping;

/* Reads each item of a list into the same `value`. */
bool read_list(Document *document, const struct entry *entry, const char *name, value_reader *read,
	       void *value);

#endif
