#include "tests/unit/unit.h"

#include "formats/profile/profile.h"

#include <glib/gstdio.h>
#include <math.h>

static Profile *load(const char *text, GError **error)
{
	g_autofree char *path = NULL;

	g_close(g_file_open_tmp("profile-XXXXXX", &path, NULL), NULL);
	assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	Profile *profile = profile_load(path, error);

	g_unlink(path);
	return profile;
}

static void assert_refused(const char *text, const char *words)
{
	g_autoptr(GError) error = NULL;

	assert_null(load(text, &error));
	if (!strstr(error->message, words))
		assert_string_equal(error->message, words);
}

static void reads_values_as_people_write_them(void **state)
{
	g_autoptr(Profile) profile = load(
		"\xef\xbb\xbf"
		"coverage: {hosts: '4', ranks: 32.0, communicators: ~}\r\n"
		"endpoint: {prometheus_host: metrics}\r\n"
		"limits:\r\n"
		"- &big {measure: busbw_gb_per_s, func: allreduce, size: 1.5 GiB, min: 4e2}\r\n"
		"- {<<: *big, size: 2GB, nodes: 2}\r\n",
		NULL);

	assert_non_null(profile);
	const struct profile_limit *limits = (void *)profile->limits->data;

	assert_int_equal(profile->coverage.hosts, 4);
	assert_int_equal(profile->coverage.gpus, 32);
	assert_int_equal(profile->coverage.communicators, 0);
	assert_string_equal(profile->endpoint.prometheus_host, "metrics");
	assert_int_equal(profile->limits->len, 2);
	assert_int_equal(limits[0].max_size, 3ULL << 29);
	assert_int_equal(limits[1].min_size, 2000000000);
	assert_string_equal(limits[1].func, "AllReduce");
	assert_true(limits[1].min == 400 && isnan(limits[1].max) && limits[1].max_nodes == 2);
}

static void names_the_line_of_each_mistake(void **state)
{
	static const char *const cases[][2] = {
		{ "# nothing\n", "is empty" },
		{ "- 1\n", ":1: not a profile" },
		{ "coverage:\n  hosts: 1\n  gpu: 2\n", ":3: unknown key 'coverage.gpu'" },
		{ "coverage:\n\thosts: 1\n", ":2: a tab" },
		{ "coverage: [\n", ":2: not valid YAML" },
		{ "Our cluster\ncoverage: {hosts: 1}\n", ":1: not a profile" },
		{ "coverage: {hosts: 1}\ndescription: \xe9\n", ":2: not UTF-8" },
		{ "coverage:\n  hosts: 1\n  hosts: 2\n", ":3: 'hosts' is given twice" },
		{ "coverage: {gpus: 1, ranks: 1}\n", "both gpus and" },
		{ "coverage: {}\n", "needs hosts" },
		{ "coverage: {gpus: 0}\n", "coverage.gpus must be a whole number" },
		{ "coverage: {gpus: 010}\n", "not '010'" },
		{ "coverage: {gpus: 1}\n---\ncoverage: {gpus: 2}\n", ":3: a second document" },
		{ "hardware: {machines: 1, gpus_per_machine: 2}\ncoverage: {gpus: 3}\n",
		  ":2: coverage asks for more" },
		{ "hardware: {machines: 1}\n", "lacks 'gpus_per_machine'" },
		{ "serving: {mode: disaggregated, model: m}\n", "both prefill and decode" },
		{ "deployment: {external: false}\n", "exactly one" },
		{ "endpoint: {host: a, port: 65536}\n", "from 1 to 65535" },
		{ "endpoint: {host: a, port: 1, base_url: b}\n", "either base_url" },
		{ "expected_metrics: all\n", "one of aggregated_dense" },
		{ "limits:\n- {measure: gflops}\n", ":2: the limit on gflops needs min or max" },
		{ "limits:\n- measure: gflops\n  min: 1,5\n", ":3: limits.min must be a number" },
		{ "limits: [{measure: gflops, min: 1, benchmark: ior}]", "does not measure it" },
		{ "limits: [{measure: wait_percent, max: 1, size: 8}]", "takes no size" },
		{ "limits: [{measure: latency_us, max: 1, size: 1Gb}]", "a size such as" },
		{ "limits: [{measure: latency_us, max: 1, min: 2}]", "above its maximum" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

static void refuses_input_past_its_limits(void **state)
{
	g_autofree char *large = g_strnfill((1 << 20) + 1, '#');
	g_autofree char *deep = g_strnfill(500000, '[');
	g_autoptr(GString) doubling = g_string_new("benchmark_options:\n  a0: &a0 [x]\n");
	g_autoptr(GString) anchors = g_string_new("benchmark_options:\n");

	for (int i = 1; i < 25; i++)
		g_string_append_printf(doubling, "  a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
	for (int i = 0; i <= 1000; i++)
		g_string_append_printf(anchors, "  a%d: &a%d x\n", i, i);
	assert_refused(large, "limit of 1 MiB");
	assert_refused(deep, "nested more than 32 deep");
	assert_refused(doubling->str, "once aliases are expanded");
	assert_refused(anchors->str, "more than 1000 anchors");
	assert_refused("coverage: &self {<<: *self}\n", "aliases nest more than 32 deep");
}

static void loads_what_it_writes(void **state)
{
	static const char text[] = "description: \"null\"\n"
				   "coverage:\n"
				   "  gpus: 8\n"
				   "limits:\n"
				   "- {measure: latency_us, benchmark: osu, test: 'a: b', "
				   "min_size: 1KiB, min_nodes: 2, "
				   "max: 0.25, required: true, source: \"}\\n\\e#\"}\n";
	g_autoptr(Profile) profile = load(text, NULL);
	g_autofree char *written = profile_to_yaml(profile);

	assert_string_equal(written, text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_values_as_people_write_them),
		cmocka_unit_test(names_the_line_of_each_mistake),
		cmocka_unit_test(refuses_input_past_its_limits),
		cmocka_unit_test(loads_what_it_writes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
