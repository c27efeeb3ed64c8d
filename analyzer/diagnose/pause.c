#include "analyzer/diagnose/slowness.h"
#include "analyzer/text/units.h"

#define LONG_PAUSE_NS SECOND_NS

/* Of the run, the part that one rank's occasional delays must take to be worth a word. */
#define NOTABLE_PART 0.1

static double late_in_all_ns(const struct timeline *timeline)
{
	double late_ns = 0;

	for (unsigned w = 0; w < WINDOWS; w++)
		late_ns += timeline->windows[w].late_ns;
	return late_ns;
}

void find_longest_pause(const Timelines *timelines, const Steps *steps, GPtrArray *findings)
{
	const struct timeline *latest = NULL;

	for (const struct timeline *timeline = timelines->ranks;
	     timeline < timelines->ranks + timelines->launch->ranks->len; timeline++)
		latest = !latest || timeline->most_late_ns > latest->most_late_ns ? timeline
										  : latest;
	if (!latest || findings_reach(findings, SEVERITY_WARNING) ||
	    findings_name(findings, NULL, SEVERITY_INFO, latest->rank))
		return;

	double in_all_ns = late_in_all_ns(latest);
	bool is_long = latest->most_late_ns >= LONG_PAUSE_NS &&
		       !(latest->most_late_ns < 2 * steps->time.p50);
	bool adds_up = in_all_ns >= MAX(NOTABLE_PART * (latest->last_ns - latest->first_ns),
					LEAST_LOSS_NS) &&
		       latest->most_late_ns > steps->time.p50 / 2;

	if (!is_long && !adds_up)
		return;

	struct finding *finding =
		finding_add(findings, "pause", SEVERITY_INFO, timelines->launch, latest->rank);
	g_autofree char *who = rank_words(latest->rank, false),
			*what = operation_words(&latest->most_late);

	finding_set_comm(finding, latest->most_late.comm);
	finding->until_ns = latest->most_late.row.start_ns;
	finding->since_ns = finding->until_ns - latest->most_late_ns;
	finding->summary =
		g_strdup_printf("%s kept the others waiting %s in all, but not in most steps.",
				capitalised(who), text_duration(in_all_ns).text);
	finding_evidence(finding, "The longest wait was %s, from %s, in %s.",
			 text_duration(latest->most_late_ns).text,
			 text_time(finding->since_ns).text, what);
	finding->next_step = g_strdup(
		"Nothing, if that is a warm-up, a checkpoint, or a server waiting for requests. "
		"Otherwise look for garbage collection or slow reads in that process.");
}
