#include "analyzer/diagnose/finding.h"

#include "analyzer/text/units.h"

#include <string.h>

static const char *const severities[] = { "info", "warning", "critical", "never" };

static void finding_free(void *data)
{
	struct finding *finding = data;

	g_free(finding->launch);
	g_free(finding->host);
	g_free(finding->gpu_uuid);
	g_free(finding->peer_host);
	g_free(finding->summary);
	g_free(finding->next_step);
	g_array_unref(finding->ranks);
	g_ptr_array_unref(finding->evidence);
	g_free(finding);
}

GPtrArray *findings_new(void)
{
	return g_ptr_array_new_with_free_func(finding_free);
}

struct finding *finding_add(GPtrArray *findings, const char *kind, enum severity severity,
			    const struct launch *launch, const struct rank *rank)
{
	struct finding *finding = g_new(struct finding, 1);

	*finding = (struct finding){
		.kind = kind,
		.severity = severity,
		.launch = launch ? g_strdup(launch->id) : NULL,
		.rank = rank ? rank->number : -1,
		.peer = -1,
		.host = rank && rank_fact(rank, "host") ? g_strdup(rank->host) : NULL,
		.gpu_uuid = rank ? g_strdup(rank->gpu_uuid) : NULL,
		.ranks = g_array_new(FALSE, FALSE, sizeof(int)),
		.evidence = g_ptr_array_new_with_free_func(g_free),
	};
	if (rank)
		g_array_append_val(finding->ranks, finding->rank);
	g_ptr_array_add(findings, finding);
	return finding;
}

void finding_evidence(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(finding->evidence, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

void finding_set_comm(struct finding *finding, const struct comm *comm)
{
	finding->has_comm = comm;
	finding->comm = comm ? comm->id : 0;
}

void finding_set_peer(struct finding *finding, const struct rank *peer)
{
	finding->peer = peer->number;
	finding->peer_host = g_strdup(rank_fact(peer, "host"));
}

void finding_set_ranks(struct finding *finding, GPtrArray *ranks)
{
	g_array_set_size(finding->ranks, 0);
	for (unsigned r = 0; r < ranks->len; r++)
		g_array_append_vals(finding->ranks, &((struct rank *)ranks->pdata[r])->number, 1);
}

void finding_set_loss(struct finding *finding, const struct launch *launch, double lost_ns)
{
	finding->lost_ns = lost_ns;
	finding->lost_gpu_hours = lost_ns * launch->gpus / 3600e9;
	finding_evidence(finding, "It cost the job up to %s, which on %u GPUs is %.2g GPU-hours.",
			 text_duration(lost_ns).text, launch->gpus, finding->lost_gpu_hours);
}

void finding_name_no_rank(struct finding *finding, bool keep_host)
{
	finding->rank = -1;
	g_clear_pointer(&finding->gpu_uuid, g_free);
	if (!keep_host)
		g_clear_pointer(&finding->host, g_free);
}

bool ranks_share_a_host(GPtrArray *ranks)
{
	for (unsigned r = 1; r < ranks->len; r++)
		if (((struct rank *)ranks->pdata[r])->host_index !=
		    ((struct rank *)ranks->pdata[0])->host_index)
			return false;
	return true;
}

const char *severity_name(enum severity severity)
{
	return severities[severity];
}

bool severity_parse(const char *text, int *threshold, GError **error)
{
	for (*threshold = 0; *threshold < (int)G_N_ELEMENTS(severities); ++*threshold)
		if (g_str_equal(severities[*threshold], text ? text : "warning"))
			return true;
	return fail(error, "--fail-on %s: expected info, warning, critical or never", text);
}

bool findings_reach(GPtrArray *findings, int threshold)
{
	for (unsigned i = 0; i < findings->len; i++)
		if ((int)((struct finding *)findings->pdata[i])->severity >= threshold)
			return true;
	return false;
}

bool findings_name(GPtrArray *findings, const char *kind, enum severity severity,
		   const struct rank *rank)
{
	for (unsigned f = 0; f < findings->len; f++) {
		const struct finding *finding = findings->pdata[f];

		if (finding->severity < severity || (kind && !g_str_equal(finding->kind, kind)))
			continue;
		for (unsigned i = 0; i < finding->ranks->len; i++)
			if (g_array_index(finding->ranks, int, i) == rank->number)
				return true;
	}
	return false;
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void add_once(GPtrArray *hosts, char *host)
{
	if (host && !g_ptr_array_find_with_equal_func(hosts, host, g_str_equal, NULL))
		g_ptr_array_add(hosts, host);
}

GPtrArray *findings_exclude_hosts(GPtrArray *findings)
{
	GPtrArray *hosts = g_ptr_array_new();

	for (unsigned i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];

		add_once(hosts, finding->exclude_host ? finding->host : NULL);
		add_once(hosts, finding->exclude_peer_host ? finding->peer_host : NULL);
	}
	g_ptr_array_sort(hosts, by_name);
	return hosts;
}
