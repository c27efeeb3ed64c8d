#include "analyzer/diagnose/slowness.h"
#include "analyzer/text/units.h"

#define LONG_PAUSE_NS (1000 * MILLISECOND_NS)

void find_longest_pause(const Timelines *timelines, const Steps *steps, GPtrArray *findings)
{
	const struct timeline *latest = NULL;

	for (const struct timeline *timeline = timelines->ranks;
	     timeline < timelines->ranks + timelines->launch->ranks->len; timeline++)
		latest = !latest || timeline->most_late_ns > latest->most_late_ns ? timeline
										  : latest;
	if (!latest || latest->most_late_ns < LONG_PAUSE_NS ||
	    latest->most_late_ns < 2 * steps->time.p50 ||
	    findings_reach(findings, SEVERITY_WARNING) ||
	    findings_name(findings, "pause", SEVERITY_INFO, latest->rank))
		return;

	struct finding *finding =
		finding_add(findings, "pause", SEVERITY_INFO, timelines->launch, latest->rank);
	g_autofree char *who = rank_words(latest->rank, false),
			*what = operation_words(&latest->most_late);

	finding_set_comm(finding, latest->most_late.comm);
	finding->until_ns = latest->most_late.row.start_ns;
	finding->since_ns = finding->until_ns - latest->most_late_ns;
	finding->summary = g_strdup_printf("The longest single wait was %s, for %s in %s.",
					   text_duration(latest->most_late_ns).text, who, what);
	finding_evidence(finding,
			 "It began at %s and did not last from step to step, as with a warm-up or "
			 "a checkpoint.",
			 text_time(finding->since_ns).text);
	finding->next_step = g_strdup("Nothing, if the job pauses there by design.");
}
