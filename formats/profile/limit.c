#include "formats/profile/limit.h"

#include "formats/benchmark/measures.h"
#include "formats/profile/profile.h"
#include "formats/trace/names.h"

#include <math.h>

struct profile_limit profile_limit_blank(const char *measure)
{
	return (struct profile_limit){
		.measure = measure, .min = NAN, .max = NAN, .max_size = UINT64_MAX
	};
}

static bool is_sized(const struct profile_limit *limit)
{
	return limit->min_size || limit->max_size != UINT64_MAX;
}

/* Why the limit could never judge anything, or would judge unlike things alike; else NULL. */
static const char *flaw(const struct profile_limit *limit)
{
	const struct measure *measure = measure_named(limit->measure);

	if (isnan(limit->min) && isnan(limit->max))
		return "needs min or max";
	if (limit->min > limit->max || limit->min_size > limit->max_size ||
	    (limit->max_nodes && limit->min_nodes > limit->max_nodes))
		return "has a minimum above its maximum";
	if (limit->benchmark && !g_strv_contains(measure->benchmarks, limit->benchmark))
		return "names a benchmark that does not measure it";
	if (limit->test && !limit->benchmark)
		return "names a test but no benchmark";
	if (limit->func && !measure->by_func)
		return "takes no func";
	if (is_sized(limit) && !measure->by_size)
		return "takes no size";
	return NULL;
}

static bool read_limit(Document *document, const struct entry *entry, const char *name,
		       void *limits)
{
	struct profile_limit limit = profile_limit_blank(NULL);
	const char *measure_names[MEASURE_COUNT + 1] = { 0 }, *funcs[NT_FUNC_COUNT] = { 0 };
	uint64_t size = UINT64_MAX;
	unsigned nodes = 0;
	const struct field fields[] = {
		{ "measure", read_text, &limit.measure, true, measure_names },
		{ "min", read_amount, &limit.min },
		{ "max", read_amount, &limit.max },
		{ "func", read_text, &limit.func, .choices = funcs },
		{ "size", read_size, &size },
		{ "min_size", read_size, &limit.min_size },
		{ "max_size", read_size, &limit.max_size },
		{ "nodes", read_count, &nodes },
		{ "min_nodes", read_count, &limit.min_nodes },
		{ "max_nodes", read_count, &limit.max_nodes },
		{ "ranks", read_count, &limit.ranks },
		{ "ranks_per_node", read_count, &limit.ranks_per_node },
		{ "benchmark", read_text, &limit.benchmark },
		{ "test", read_text, &limit.test },
		{ "required", read_flag, &limit.required },
		{ "source", read_text, &limit.source },
		{ 0 },
	};

	for (unsigned i = 0; i < MEASURE_COUNT; i++)
		measure_names[i] = measures[i].name;
	/* A message is judged once, as a Send. */
	for (unsigned func = 1, count = 0; func < NT_FUNC_COUNT; func++)
		if (func != NT_RECV)
			funcs[count++] = nt_name(&nt_funcs, func);
	limit.line = entry->line;
	if (!read_fields(document, entry, name, fields))
		return false;
	if ((size != UINT64_MAX && is_sized(&limit)) ||
	    (nodes && (limit.min_nodes || limit.max_nodes)))
		return document_fail(
			document, entry->line,
			"a limit takes size or nodes, or their min_ and max_, not both");
	if (size != UINT64_MAX)
		limit.min_size = limit.max_size = size;
	if (nodes)
		limit.min_nodes = limit.max_nodes = nodes;
	if (flaw(&limit))
		return document_fail(document, entry->line, "the limit on %s %s", limit.measure,
				     flaw(&limit));
	g_array_append_val(limits, limit);
	return true;
}

bool read_limits(Document *document, const struct entry *entry, const char *name, void *value)
{
	return read_list(document, entry, name, read_limit, value);
}
