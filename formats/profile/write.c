#include "formats/profile/profile.h"

#include <inttypes.h>
#include <math.h>
#include <yaml.h>

static int scalar(yaml_document_t *tree, const char *text, yaml_scalar_style_t style)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return yaml_document_add_scalar(tree, NULL, (yaml_char_t *)valid, -1, style);
}

static int put(yaml_document_t *tree, int mapping, const char *key, int value)
{
	yaml_document_append_mapping_pair(tree, mapping, scalar(tree, key, YAML_ANY_SCALAR_STYLE),
					  value);
	return value;
}

static void put_name(yaml_document_t *tree, int mapping, const char *key, const char *name)
{
	if (name)
		put(tree, mapping, key, scalar(tree, name, YAML_ANY_SCALAR_STYLE));
}

/* Quoted, so that a text such as "null" stays text. */
static void put_text(yaml_document_t *tree, int mapping, const char *key, const char *text)
{
	if (text)
		put(tree, mapping, key, scalar(tree, text, YAML_DOUBLE_QUOTED_SCALAR_STYLE));
}

static void put_amount(yaml_document_t *tree, int mapping, const char *key, double amount)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (!isnan(amount))
		put_name(tree, mapping, key, g_ascii_formatd(text, sizeof(text), "%.12g", amount));
}

static void put_count(yaml_document_t *tree, int mapping, const char *key, unsigned count)
{
	put_amount(tree, mapping, key, count ? (double)count : NAN);
}

static void put_size(yaml_document_t *tree, int mapping, const char *key, uint64_t size)
{
	static const char *const units[] = { "", "KiB", "MiB", "GiB", "TiB" };
	unsigned unit = 0;

	for (; size && size % 1024 == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
		size /= 1024;
	g_autofree char *text = g_strdup_printf("%" PRIu64 "%s", size, units[unit]);

	put_name(tree, mapping, key, text);
}

static int limit_node(yaml_document_t *tree, const struct profile_limit *limit)
{
	int node = yaml_document_add_mapping(tree, NULL, YAML_FLOW_MAPPING_STYLE);

	put_name(tree, node, "measure", limit->measure);
	put_name(tree, node, "benchmark", limit->benchmark);
	put_text(tree, node, "test", limit->test);
	put_name(tree, node, "func", limit->func);
	if (limit->min_size == limit->max_size) {
		put_size(tree, node, "size", limit->min_size);
	} else {
		if (limit->min_size)
			put_size(tree, node, "min_size", limit->min_size);
		if (limit->max_size != UINT64_MAX)
			put_size(tree, node, "max_size", limit->max_size);
	}
	if (limit->min_nodes == limit->max_nodes) {
		put_count(tree, node, "nodes", limit->min_nodes);
	} else {
		put_count(tree, node, "min_nodes", limit->min_nodes);
		put_count(tree, node, "max_nodes", limit->max_nodes);
	}
	put_count(tree, node, "ranks", limit->ranks);
	put_count(tree, node, "ranks_per_node", limit->ranks_per_node);
	put_amount(tree, node, "min", limit->min);
	put_amount(tree, node, "max", limit->max);
	put_name(tree, node, "required", limit->required ? "true" : NULL);
	put_text(tree, node, "source", limit->source);
	return node;
}

static void build_tree(yaml_document_t *tree, const Profile *profile)
{
	int root = yaml_document_add_mapping(tree, NULL, YAML_BLOCK_MAPPING_STYLE);

	put_text(tree, root, "description", profile->description);
	if (profile->coverage.line) {
		int coverage = put(tree, root, "coverage",
				   yaml_document_add_mapping(tree, NULL, YAML_BLOCK_MAPPING_STYLE));

		put_count(tree, coverage, "hosts", profile->coverage.hosts);
		put_count(tree, coverage, "gpus", profile->coverage.gpus);
		put_count(tree, coverage, "communicators", profile->coverage.communicators);
	}
	int limits = put(tree, root, "limits",
			 yaml_document_add_sequence(tree, NULL, YAML_BLOCK_SEQUENCE_STYLE));

	for (unsigned i = 0; i < profile->limits->len; i++)
		yaml_document_append_sequence_item(
			tree, limits,
			limit_node(tree, &g_array_index(profile->limits, struct profile_limit, i)));
}

static int append(void *text, unsigned char *bytes, size_t size)
{
	g_string_append_len(text, (const char *)bytes, size);
	return 1;
}

char *profile_to_yaml(const Profile *profile)
{
	GString *text = g_string_new(NULL);
	yaml_document_t tree;
	yaml_emitter_t emitter;

	yaml_document_initialize(&tree, NULL, NULL, NULL, 1, 1);
	build_tree(&tree, profile);
	yaml_emitter_initialize(&emitter);
	yaml_emitter_set_output(&emitter, append, text);
	yaml_emitter_set_width(&emitter, -1);
	yaml_emitter_dump(&emitter, &tree); /* which frees the tree */
	yaml_emitter_flush(&emitter);
	yaml_emitter_delete(&emitter);
	return g_string_free(text, FALSE);
}
