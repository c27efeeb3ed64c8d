/* Who took part, what was counted, and what is missing. */
#include "analyzer/page/sections.h"
#include "analyzer/run/limits.h"

#include <math.h>

enum { MOST_GAPS = 40 };

static void show_endings(GString *page, const struct launch *launch)
{
	static const char *const endings[] = { "finalized", "exited", "aborted", "cut off" };

	html_table(page, "endings", "Trace|>Ranks|Which");
	for (size_t e = 0; e < G_N_ELEMENTS(endings); e++) {
		g_autoptr(GPtrArray) ranks = g_ptr_array_new();

		for (unsigned r = 0; r < launch->ranks->len; r++)
			if (g_str_equal(rank_ending(launch->ranks->pdata[r]), endings[e]))
				g_ptr_array_add(ranks, launch->ranks->pdata[r]);

		g_autofree char *which = describe_ranks(ranks);

		if (ranks->len)
			html(page, "<tr><td>%s<td class=n>%s<td>%s", endings[e],
			     text_count(ranks->len).text, which);
	}

	g_autofree char *absent = describe_absentees(launch);

	if (launch->absentees->len)
		html(page, "<tr class=bad><td>none<td class=n>%s<td>%s",
		     text_count(launch->absentees->len).text, absent);
	html_table_end(page, 0, 0);
}

static void show_total(GString *page, const char *name, uint64_t count, uint64_t bytes)
{
	html(page, "<tr><td>%s<td class=n>%s<td class=n>%s", name, text_count(count).text,
	     text_count(bytes).text);
}

static void show_totals(GString *page, const struct chapter *chapter)
{
	html_table(page, "totals", "Counted|>Operations|>Bytes");
	for (unsigned func = 0; func < NT_FUNC_COUNT; func++)
		if (chapter->functions[func].count)
			show_total(page, func == NT_SEND ? "Messages" : nt_name(&nt_funcs, func),
				   chapter->functions[func].count, chapter->functions[func].bytes);
	show_total(page, "All, on every rank", chapter->stats->operations, chapter->bytes);
	html_table_end(page, 0, 0);
}

void show_coverage(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	const struct launch *launch = chapter->launch;
	const Stats *stats = chapter->stats;

	html(page, "<p>%s of %s ranks left a trace", text_count(launch->ranks->len).text,
	     text_count(launch->ranks->len + launch->absentees->len).text);
	if (chapter->names_hosts)
		html(page, ", from %s GPU%s on %s host%s", text_count(launch->gpus).text,
		     text_plural(launch->gpus), text_count(launch->hosts).text,
		     text_plural(launch->hosts));
	html(page,
	     ", in %s communicator%s. Of the operations, %s have GPU times, and %s did not finish."
	     "</p><div class=pair>",
	     text_count(launch->comms->len).text, text_plural(launch->comms->len),
	     text_count(stats->timed).text, text_count(stats->unfinished).text);
	show_endings(page, launch);
	show_totals(page, chapter);
	html(page,
	     "</div><p class=note>A collective or a message counts once; the last row counts it on "
	     "each of its ranks. What did not finish is left out.</p>");
	if (postmortem->checks)
		show_checks(page, postmortem, launch->id);
}

void show_gaps(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	html_list(page, chapter->gaps, MOST_GAPS);
	if (!chapter->gaps->len)
		html(page, "<p>Nothing is known to be missing.</p>");
	if (chapter->launch->clocks > 1 && !isnan(chapter->stats->clock_error_ns))
		html(page, "<p class=note>The hosts' clocks are aligned to about %s.</p>",
		     text_duration(chapter->stats->clock_error_ns).text);
}
