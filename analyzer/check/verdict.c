#include "analyzer/check/verdict.h"

#include <math.h>

Verdict *verdict_new(void)
{
	Verdict *verdict = g_new(Verdict, 1);

	verdict->checks = g_array_new(FALSE, FALSE, sizeof(struct check));
	verdict->texts = g_string_chunk_new(1024);
	return verdict;
}

void verdict_free(Verdict *verdict)
{
	g_array_unref(verdict->checks);
	g_string_chunk_free(verdict->texts);
	g_free(verdict);
}

void verdict_add(Verdict *verdict, struct check check)
{
	const char **texts[] = { &check.launch, &check.name, &check.scope, &check.detail,
				 &check.source };

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		*texts[i] = *texts[i] && **texts[i]
				    ? g_string_chunk_insert_const(verdict->texts, *texts[i])
				    : NULL;
	g_array_append_val(verdict->checks, check);
}

void verdict_compare(Verdict *verdict, struct check check)
{
	const bool holds[] = {
		[EXACTLY] = check.actual == check.expected,
		[AT_LEAST] = check.actual >= check.expected,
		[AT_MOST] = check.actual <= check.expected,
		[ABOVE] = check.actual > check.expected,
	};

	check.status = holds[check.comparison] ? CHECK_PASS : CHECK_FAIL;
	if (isnan(check.actual))
		check.status = CHECK_NOT_MEASURED;
	verdict_add(verdict, check);
}

unsigned verdict_count(const Verdict *verdict, enum check_status status)
{
	unsigned count = 0;

	for (unsigned i = 0; i < verdict->checks->len; i++)
		count += g_array_index(verdict->checks, struct check, i).status == status;
	return count;
}

bool verdict_passed(const Verdict *verdict)
{
	return !verdict_count(verdict, CHECK_FAIL) && !verdict_count(verdict, CHECK_NOT_MEASURED);
}
