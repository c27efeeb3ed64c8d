#include "analyzer/context/span.h"

static bool shared_with(const struct context *context, const struct launch *launch, bool later)
{
	GPtrArray *launches = launch->run->launches;

	for (unsigned l = 0; l < launches->len; l++) {
		const struct launch *other = launches->pdata[l];

		if ((later ? other->end_ns > launch->end_ns : other->start_ns < launch->start_ns) &&
		    g_ptr_array_find(other->contexts, context, NULL))
			return true;
	}
	return false;
}

bool context_ends_with(const struct context *context, const struct launch *launch)
{
	return !shared_with(context, launch, true);
}

struct sweep_range context_span(const struct launch *launch, const struct sweep_range *range)
{
	struct sweep_range span = range ? *range : (struct sweep_range){ .jobs = 1 };

	span.from_ns = launch->start_ns;
	span.to_ns = launch->end_ns;
	for (unsigned c = 0; c < launch->contexts->len; c++) {
		const struct context *context = launch->contexts->pdata[c];

		if (!context_is_recorded(context))
			continue;
		if (context->start_ns < span.from_ns && !shared_with(context, launch, false))
			span.from_ns = context->start_ns;
		if (context->end_ns > span.to_ns && context_ends_with(context, launch))
			span.to_ns = context->end_ns;
	}
	if (range) {
		span.from_ns = MAX(span.from_ns, range->from_ns);
		span.to_ns = MIN(span.to_ns, range->to_ns);
	}
	return span;
}

struct launch *launch_of_imported_samples(Run *run)
{
	g_autoptr(GPtrArray) contexts = g_ptr_array_new();
	struct launch launch = { .start_ns = INT64_MAX, .run = run };

	for (unsigned c = 0; c < run->contexts->len; c++) {
		struct context *context = run->contexts->pdata[c];

		if (!g_str_equal(context->kind, "ldms"))
			continue;
		g_ptr_array_add(contexts, context);
		launch.start_ns = MIN(launch.start_ns, context->start_ns);
		launch.end_ns = MAX(launch.end_ns, context->end_ns);
	}
	if (!contexts->len)
		return NULL;
	launch.id = g_strdup("ldms");
	launch.ranks = g_ptr_array_new();
	launch.comms = g_ptr_array_new();
	launch.absentees = g_array_new(FALSE, FALSE, sizeof(struct absentee));
	launch.contexts = g_steal_pointer(&contexts);
	g_ptr_array_add(run->launches, g_memdup2(&launch, sizeof(launch)));
	return run->launches->pdata[run->launches->len - 1];
}
