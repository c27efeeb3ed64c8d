/* What `diagnose` and `doctor` report. */
#ifndef ANALYZER_FINDING_H
#define ANALYZER_FINDING_H

#include "analyzer/run/run.h"

enum severity { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_CRITICAL };

/* It owns its texts, but for `kind`, which is a literal. */
struct finding {
	const char *kind;
	enum severity severity;
	char *launch; /* the texts and numbers below are NULL, -1 or 0 where they do not apply */
	int rank, peer;
	char *host, *gpu_uuid, *peer_host;
	bool has_comm;
	uint64_t comm;
	int64_t since_ns, until_ns;
	double lost_ns, lost_gpu_hours;
	bool exclude_host, exclude_peer_host; /* a restart should avoid it */
	GArray *ranks; /* int: where several ranks share one cause, all of them */
	char *summary, *next_step;
	GPtrArray *evidence;
};

GPtrArray *findings_new(void);

/* Adds one to `findings`. `launch` and `rank` may be NULL. */
struct finding *finding_add(GPtrArray *findings, const char *kind, enum severity severity,
			    const struct launch *launch, const struct rank *rank);
void finding_evidence(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
void finding_set_comm(struct finding *finding, const struct comm *comm);

void finding_set_peer(struct finding *finding, const struct rank *peer);

/* `ranks` are struct rank. */
void finding_set_ranks(struct finding *finding, GPtrArray *ranks);

/* Sets its cost, and says so in the evidence. */
void finding_set_loss(struct finding *finding, const struct launch *launch, double lost_ns);

/* Where the evidence does not single one out. */
void finding_name_no_rank(struct finding *finding, bool keep_host);

bool ranks_share_a_host(GPtrArray *ranks);

const char *severity_name(enum severity severity);

/* The value of --fail-on, where NULL is "warning". "never" is above every severity. */
bool severity_parse(const char *text, int *threshold, GError **error);
bool findings_reach(GPtrArray *findings, int threshold);

/* Whether a finding of that severity or worse, and of that kind unless NULL, is about the rank. */
bool findings_name(GPtrArray *findings, const char *kind, enum severity severity,
		   const struct rank *rank);

/* Sorted, each once. The texts are borrowed. */
GPtrArray *findings_exclude_hosts(GPtrArray *findings);

#endif
