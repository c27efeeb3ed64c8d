/* A YAML file as a tree of bounded size, with errors that name the line. */
#ifndef FORMATS_PROFILE_DOCUMENT_H
#define FORMATS_PROFILE_DOCUMENT_H

#include <glib.h>
#include <stdbool.h>
#include <yaml.h>

typedef struct document {
	const char *path;
	yaml_document_t tree;
	GStringChunk *texts; /* where the strings that are read go; borrowed */
	GError **error;
} Document;

struct entry {
	const char *key;
	unsigned line;
	yaml_node_t *value;
};

/* Fills `tree` from `path`. The root is then a mapping. */
bool document_load(Document *document);
void document_clear(Document *document);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Document, document_clear)

/* Sets the error and returns false. Line 0 stands for the whole file. */
bool document_fail(Document *document, unsigned line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A mapping's entries (struct entry), with those that `<<` merges in. NULL after an error. */
GArray *document_entries(Document *document, const yaml_node_t *mapping);

static inline unsigned node_line(const yaml_node_t *node)
{
	return node->start_mark.line + 1;
}

/* NULL unless the node is a scalar. */
static inline const char *node_text(const yaml_node_t *node)
{
	return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

#endif
