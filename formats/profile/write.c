#include "formats/profile/profile.h"

#include <inttypes.h>
#include <math.h>
#include <yaml.h>

static void put_text(json_t *object, const char *key, const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

	if (valid)
		json_object_set_new(object, key, json_string(valid));
}

static void put_amount(json_t *object, const char *key, double amount)
{
	if (!isnan(amount))
		json_object_set_new(object, key, json_real(amount));
}

static void put_count(json_t *object, const char *key, unsigned count)
{
	if (count)
		json_object_set_new(object, key, json_integer(count));
}

static void put_size(json_t *object, const char *key, uint64_t size)
{
	static const char *const units[] = { "", "KiB", "MiB", "GiB", "TiB" };
	unsigned unit = 0;

	for (; size && size % 1024 == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
		size /= 1024;
	json_object_set_new(object, key,
			    unit ? json_sprintf("%" PRIu64 "%s", size, units[unit])
				 : json_integer(size));
}

static json_t *limit_json(const struct profile_limit *limit)
{
	json_t *object = json_object();

	put_text(object, "measure", limit->measure);
	put_text(object, "benchmark", limit->benchmark);
	put_text(object, "test", limit->test);
	put_text(object, "func", limit->func);
	if (limit->min_size == limit->max_size) {
		put_size(object, "size", limit->min_size);
	} else {
		if (limit->min_size)
			put_size(object, "min_size", limit->min_size);
		if (limit->max_size != UINT64_MAX)
			put_size(object, "max_size", limit->max_size);
	}
	if (limit->min_nodes == limit->max_nodes) {
		put_count(object, "nodes", limit->min_nodes);
	} else {
		put_count(object, "min_nodes", limit->min_nodes);
		put_count(object, "max_nodes", limit->max_nodes);
	}
	put_count(object, "ranks", limit->ranks);
	put_count(object, "ranks_per_node", limit->ranks_per_node);
	put_amount(object, "min", limit->min);
	put_amount(object, "max", limit->max);
	if (limit->required)
		json_object_set_new(object, "required", json_true());
	put_text(object, "source", limit->source);
	return object;
}

json_t *profile_to_json(const Profile *profile)
{
	json_t *root = json_object(), *limits = json_array();

	put_text(root, "description", profile->description);
	if (profile->coverage.line) {
		json_t *coverage = json_object();

		put_count(coverage, "hosts", profile->coverage.hosts);
		put_count(coverage, "gpus", profile->coverage.gpus);
		put_count(coverage, "communicators", profile->coverage.communicators);
		json_object_set_new(root, "coverage", coverage);
	}
	for (unsigned i = 0; i < profile->limits->len; i++)
		json_array_append_new(limits, limit_json(&g_array_index(profile->limits,
									struct profile_limit, i)));
	json_object_set_new(root, "limits", limits);
	return root;
}

static int add_scalar(yaml_document_t *tree, const char *text)
{
	bool reads_as_null = g_ascii_strcasecmp(text, "null") == 0 || g_str_equal(text, "~");

	return yaml_document_add_scalar(tree, NULL, (yaml_char_t *)text, -1,
					reads_as_null ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
						      : YAML_ANY_SCALAR_STYLE);
}

/* A mapping in a list takes one line. */
static int add_node(yaml_document_t *tree, json_t *value, yaml_mapping_style_t style)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];
	const char *key;
	json_t *inner;
	size_t index;

	if (json_is_object(value)) {
		int mapping = yaml_document_add_mapping(tree, NULL, style);

		json_object_foreach(value, key, inner)
			yaml_document_append_mapping_pair(tree, mapping, add_scalar(tree, key),
							  add_node(tree, inner, style));
		return mapping;
	}
	if (json_is_array(value)) {
		int list = yaml_document_add_sequence(tree, NULL, YAML_BLOCK_SEQUENCE_STYLE);

		json_array_foreach(value, index, inner)
			yaml_document_append_sequence_item(
				tree, list, add_node(tree, inner, YAML_FLOW_MAPPING_STYLE));
		return list;
	}
	if (json_is_number(value))
		return add_scalar(tree, g_ascii_formatd(number, sizeof(number), "%.14g",
							json_number_value(value)));
	return add_scalar(tree, json_is_true(value) ? "true" : json_string_value(value));
}

static int append(void *text, unsigned char *bytes, size_t size)
{
	g_string_append_len(text, (const char *)bytes, size);
	return 1;
}

char *profile_to_yaml(const Profile *profile)
{
	json_auto_t *root = profile_to_json(profile);
	GString *text = g_string_new(NULL);
	yaml_document_t tree;
	yaml_emitter_t emitter;

	yaml_document_initialize(&tree, NULL, NULL, NULL, 1, 1);
	add_node(&tree, root, YAML_BLOCK_MAPPING_STYLE);
	yaml_emitter_initialize(&emitter);
	yaml_emitter_set_output(&emitter, append, text);
	yaml_emitter_set_width(&emitter, -1);
	yaml_emitter_dump(&emitter, &tree); /* which frees the tree */
	yaml_emitter_flush(&emitter);
	yaml_emitter_delete(&emitter);
	return g_string_free(text, FALSE);
}
