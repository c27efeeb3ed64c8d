#include "analyzer/diagnose/cite.h"

#include "analyzer/context/span.h"
#include "analyzer/diagnose/cite_parts.h"

static bool cite_link(struct citing citing, GError **error)
{
	const char *other_end = citing.finding->peer_host;

	if (!cite_link_errors(&citing, error) || !cite_machine(&citing, error))
		return false;
	if (!other_end || g_str_equal(other_end, citing.host))
		return true;
	citing.host = other_end;
	return cite_link_errors(&citing, error) && cite_machine(&citing, error);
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
	return cite_swapping(citing, error) && cite_machine(citing, error);
}

void context_cite(const struct launch *launch, struct finding *finding)
{
	struct sweep_range during = { finding->since_ns ? finding->since_ns : INT64_MIN,
				      finding->until_ns ? finding->until_ns : INT64_MAX };
	struct citing citing = { launch, finding, finding->host, context_span(launch, &during) };
	g_autoptr(GError) error = NULL;

	if (!finding->host)
		return;
	if (launch->contexts->len && !cite_hardware(&citing, &error))
		g_ptr_array_add(launch->run->warnings, g_strdup(error->message));
	cite_settings(&citing);
}
