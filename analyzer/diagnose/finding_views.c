#include "analyzer/diagnose/finding_views.h"

#include "analyzer/text/json.h"
#include "analyzer/text/units.h"

#include <math.h>

static json_t *finding_json(const struct finding *finding)
{
	double costed = finding->lost_ns > 0 ? 1 : NAN;
	json_t *ranks = json_array();

	for (unsigned i = 0; i < finding->ranks->len; i++)
		json_array_append_new(ranks, json_integer(g_array_index(finding->ranks, int, i)));
	return json_pack("{ss ss so so so so so so so so so so so so so so so}", "kind",
			 finding->kind, "severity", severity_name(finding->severity), "launch",
			 json_text(finding->launch), "rank", json_rank(finding->rank), "host",
			 json_text(finding->host), "gpu_uuid", json_text(finding->gpu_uuid),
			 "ranks", ranks, "peer", json_rank(finding->peer), "peer_host",
			 json_text(finding->peer_host), "comm",
			 finding->has_comm ? json_comm(finding->comm) : json_null(), "since",
			 json_time(finding->since_ns), "until", json_time(finding->until_ns),
			 "lost_s", json_measured(costed * finding->lost_ns / 1e9), "lost_gpu_hours",
			 json_measured(costed * finding->lost_gpu_hours), "summary",
			 json_text(finding->summary), "evidence", json_texts(finding->evidence),
			 "next_step", json_text(finding->next_step));
}

json_t *findings_json(GPtrArray *findings)
{
	g_autoptr(GPtrArray) hosts = findings_exclude_hosts(findings);
	json_t *array = json_array();

	for (unsigned i = 0; i < findings->len; i++)
		json_array_append_new(array, finding_json(findings->pdata[i]));
	return json_pack("{so so}", "exclude_hosts", json_texts(hosts), "findings", array);
}

void finding_print(const struct finding *finding)
{
	g_autofree char *severity = g_ascii_strup(severity_name(finding->severity), -1);

	text_line("%s %s: %s", severity, finding->kind, finding->summary);
	for (unsigned i = 0; i < finding->evidence->len; i++)
		text_line("  - %s", (char *)finding->evidence->pdata[i]);
	if (finding->next_step)
		text_line("  Next: %s", finding->next_step);
}
