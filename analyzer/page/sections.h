/* The parts of the page. Each says so where it has nothing to show. */
#ifndef ANALYZER_PAGE_SECTIONS_H
#define ANALYZER_PAGE_SECTIONS_H

#include "analyzer/page/plot.h"
#include "analyzer/page/postmortem.h"

/* "Straggler: rank 13 on node01". `chapter` may be NULL. */
char *headline_of(const struct chapter *chapter);
const char *tone_of(const struct chapter *chapter);

void show_verdict(GString *page, const Postmortem *postmortem);
void show_findings(GString *page, const Postmortem *postmortem, const struct chapter *chapter);

/* Marks the hang and the findings' onsets on a plot over time. */
void show_trouble(const struct plot *plot, const struct chapter *chapter);

typedef void section_view(GString *page, const Postmortem *postmortem,
			  const struct chapter *chapter);

section_view show_figures, show_steps, show_heat, show_hang, show_links, show_speeds,
	show_telemetry, show_coverage, show_gaps;

void show_checks(GString *page, const Postmortem *postmortem, const char *launch);

#endif
