#include "analyzer/diagnose/cite.h"

#include "analyzer/context/machines.h"
#include "analyzer/context/span.h"
#include "analyzer/diagnose/cite_parts.h"

static bool cite_link(struct citing citing, GError **error)
{
	const char *other_end = citing.finding->peer_host;

	if (!cite_link_errors(&citing, error))
		return false;
	cite_machine(&citing);
	if (!other_end || g_str_equal(other_end, citing.host))
		return true;
	citing.host = other_end;
	if (!cite_link_errors(&citing, error))
		return false;
	cite_machine(&citing);
	return true;
}

static bool cite_hardware(const struct citing *citing, GError **error)
{
	const char *kind = citing->finding->kind;

	/* No state of a machine makes a program issue the wrong call. */
	if (g_str_equal(kind, "mismatch") || g_str_equal(kind, "deadlock"))
		return true;
	if (!cite_gpu_errors(citing, error))
		return false;
	if (g_str_has_suffix(kind, "_link"))
		return cite_link(*citing, error);
	if (g_str_equal(kind, "straggler") && !cite_throttling(citing, error))
		return false;
	if (!cite_swapping(citing, error))
		return false;
	cite_machine(citing);
	return true;
}

void context_cite(const struct launch *launch, GPtrArray *findings)
{
	g_autoptr(GPtrArray) machines = NULL;
	g_autoptr(GError) error = NULL;

	for (unsigned f = 0; f < findings->len; f++) {
		struct finding *finding = findings->pdata[f];
		struct sweep_range during = { finding->since_ns ? finding->since_ns : INT64_MIN,
					      finding->until_ns ? finding->until_ns : INT64_MAX };

		if (!finding->host)
			continue;
		if (!machines && !error && launch->contexts->len)
			machines = machines_read(launch->contexts, &error);

		struct citing citing = { launch, machines, finding, finding->host,
					 context_span(launch, &during) };

		if (machines)
			cite_hardware(&citing, error ? NULL : &error);
		cite_settings(&citing);
	}
	if (error)
		g_ptr_array_add(launch->run->warnings, g_strdup(error->message));
}
