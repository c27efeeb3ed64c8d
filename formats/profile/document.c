#include "formats/profile/document.h"

#include "formats/imports/source.h"

enum {
	MAX_MIB = 1,
	MAX_EXPANDED_BYTES = 8 << 20,
	MAX_DEPTH = 32,
	MAX_ANCHORS = 1000,
	MAX_VALUES = 100000
};

#define NO_PROFILE "not a profile, which has keys such as 'coverage:'"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

bool document_fail(Document *document, unsigned line, const char *format, ...)
{
	GQuark domain = g_quark_from_static_string("profile");
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (line)
		g_set_error(document->error, domain, 0, "%s:%u: %s", document->path, line, cause);
	else
		g_set_error(document->error, domain, 0, "%s: %s", document->path, cause);
	return false;
}

/* Text copied from a web page has no-break spaces, which YAML takes for letters. */
static GByteArray *read_file(Document *document)
{
	g_autoptr(GBytes) saved = source_open(document->path, MAX_MIB, document->error);
	GByteArray *bytes;
	const uint8_t *at;
	size_t size;

	if (!saved) {
		g_prefix_error(document->error, "%s: ", document->path);
		return NULL;
	}
	at = g_bytes_get_data(saved, &size);
	bytes = g_byte_array_new();
	for (const uint8_t *end = at + size; at < end; at++) {
		bool no_break = end - at > 1 && at[0] == 0xc2 && at[1] == 0xa0;

		g_byte_array_append(bytes, no_break ? (const uint8_t *)" " : at, 1);
		at += no_break;
	}
	return bytes;
}

static void start_parser(yaml_parser_t *parser, const GByteArray *bytes)
{
	yaml_parser_initialize(parser);
	yaml_parser_set_input_string(parser, bytes->data, bytes->len);
}

static bool syntax_error(Document *document, const yaml_parser_t *parser, const GByteArray *bytes)
{
	unsigned line = parser->problem_mark.line + 1;

	if (parser->error == YAML_READER_ERROR) {
		for (size_t i = 0; i < MIN(parser->problem_offset, bytes->len); i++)
			line += bytes->data[i] == '\n';
		return document_fail(document, line, "not UTF-8 text: %s", parser->problem);
	}
	if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
		return document_fail(document, line, "a tab; YAML is indented with spaces");
	return document_fail(document, line, "not valid YAML: %s%s%s",
			     parser->context ? parser->context : "", parser->context ? ", " : "",
			     parser->problem);
}

static bool has_anchor(const yaml_event_t *event)
{
	return (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
	       (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
	       (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

/* libyaml takes quadratic time in the depth and in the anchors, so these are checked before it
 * builds the tree. */
static bool check_stream(Document *document, const GByteArray *bytes)
{
	g_auto(yaml_parser_t) parser;
	unsigned depth = 0, anchors = 0, documents = 0;

	start_parser(&parser, bytes);
	for (;;) {
		g_auto(yaml_event_t) event = { 0 };

		if (!yaml_parser_parse(&parser, &event))
			return syntax_error(document, &parser, bytes);
		unsigned line = event.start_mark.line + 1;
		bool opens = event.type == YAML_SEQUENCE_START_EVENT ||
			     event.type == YAML_MAPPING_START_EVENT;

		if (event.type == YAML_STREAM_END_EVENT)
			return true;
		documents += event.type == YAML_DOCUMENT_START_EVENT;
		if (documents > 1 && opens)
			return document_fail(document, line, "a second document; a profile is one");
		if (documents == 1 && !depth && event.type == YAML_SCALAR_EVENT)
			return document_fail(document, line,
					     NO_PROFILE "; a title needs a # before it");
		depth += opens;
		depth -= event.type == YAML_SEQUENCE_END_EVENT ||
			 event.type == YAML_MAPPING_END_EVENT;
		if (depth > MAX_DEPTH)
			return document_fail(document, line, "nested more than %d deep", MAX_DEPTH);
		if (has_anchor(&event) && ++anchors > MAX_ANCHORS)
			return document_fail(document, line, "more than %d anchors", MAX_ANCHORS);
		if (event.type == YAML_SCALAR_EVENT &&
		    memchr(event.data.scalar.value, 0, event.data.scalar.length))
			return document_fail(document, line, "a value holds a null character");
	}
}

struct expansion {
	size_t values, bytes;
};

/* Aliases share nodes, so a small file can stand for a huge tree, or an endless one. */
static bool check_expansion(Document *document, int index, unsigned depth, struct expansion *total)
{
	const yaml_node_t *node = yaml_document_get_node(&document->tree, index);

	if (node->type == YAML_SCALAR_NODE)
		total->bytes += node->data.scalar.length;
	else if (++depth > MAX_DEPTH)
		return document_fail(document, node_line(node), "aliases nest more than %d deep",
				     MAX_DEPTH);
	if (++total->values > MAX_VALUES || total->bytes > MAX_EXPANDED_BYTES)
		return document_fail(document, node_line(node),
				     "more than %d values or 8 MiB once aliases are expanded",
				     MAX_VALUES);
	if (node->type == YAML_SEQUENCE_NODE)
		for (const yaml_node_item_t *item = node->data.sequence.items.start;
		     item < node->data.sequence.items.top; item++)
			if (!check_expansion(document, *item, depth, total))
				return false;
	if (node->type == YAML_MAPPING_NODE)
		for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
		     pair < node->data.mapping.pairs.top; pair++)
			if (!check_expansion(document, pair->key, depth, total) ||
			    !check_expansion(document, pair->value, depth, total))
				return false;
	return true;
}

bool document_load(Document *document)
{
	g_autoptr(GByteArray) bytes = read_file(document);

	if (!bytes || !check_stream(document, bytes))
		return false;
	g_auto(yaml_parser_t) parser;

	start_parser(&parser, bytes);
	if (!yaml_parser_load(&parser, &document->tree))
		return syntax_error(document, &parser, bytes);
	const yaml_node_t *root = yaml_document_get_root_node(&document->tree);

	if (!root)
		return document_fail(document, 0, "the profile is empty");
	if (root->type != YAML_MAPPING_NODE)
		return document_fail(document, node_line(root), NO_PROFILE);
	return check_expansion(document, 1, 0, &(struct expansion){ 0 });
}

void document_clear(Document *document)
{
	yaml_document_delete(&document->tree);
}

static bool gather(Document *document, const yaml_node_t *mapping, GArray *entries,
		   GHashTable *taken);

static bool merge(Document *document, const yaml_node_t *node, GArray *entries, GHashTable *taken)
{
	if (node->type == YAML_MAPPING_NODE)
		return gather(document, node, entries, taken);
	if (node->type != YAML_SEQUENCE_NODE)
		return document_fail(document, node_line(node), "'<<' merges only mappings");
	for (const yaml_node_item_t *item = node->data.sequence.items.start;
	     item < node->data.sequence.items.top; item++)
		if (!merge(document, yaml_document_get_node(&document->tree, *item), entries,
			   taken))
			return false;
	return true;
}

/* A mapping's own keys come first, and so override those that it merges. */
static bool gather(Document *document, const yaml_node_t *mapping, GArray *entries,
		   GHashTable *taken)
{
	g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
	const yaml_node_t *merged = NULL;

	for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
	     pair < mapping->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&document->tree, pair->key);
		struct entry entry = { node_text(key), node_line(key),
				       yaml_document_get_node(&document->tree, pair->value) };

		if (!entry.key)
			return document_fail(document, entry.line, "a key must be a plain name");
		if (!g_hash_table_add(own, (char *)entry.key))
			return document_fail(document, entry.line, "'%.60s' is given twice",
					     entry.key);
		if (g_str_equal(entry.key, "<<"))
			merged = entry.value;
		else if (g_hash_table_add(taken, (char *)entry.key))
			g_array_append_val(entries, entry);
	}
	return !merged || merge(document, merged, entries, taken);
}

GArray *document_entries(Document *document, const yaml_node_t *mapping)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);

	return gather(document, mapping, entries, taken) ? g_steal_pointer(&entries) : NULL;
}
