/* The moments before a hang, and where each rank stood in it. */
#include "analyzer/page/sections.h"
#include "analyzer/run/limits.h"

enum { MOMENT_HEIGHT = 13, MOST_STANDINGS = 16 };

static void show_moments(GString *page, const struct chapter *chapter)
{
	static const char *const classes[MOMENT_KINDS] = { NULL,       "queued",  "waiting",
							   "transfer", "untimed", "stuck" };
	static const char *const meanings[MOMENT_KINDS] = {
		NULL,	    "issued, not seen to start", "waiting for others",
		"transfer", "issued, without times",	 "started, never finished"
	};
	const struct moments *moments = chapter->moments;
	struct plot plot = { page, WIDE_PLOT, moments->count * MOMENT_HEIGHT, moments->period };
	struct plot line = { page, WIDE_PLOT, MOMENT_HEIGHT - 3 };
	bool used[MOMENT_KINDS] = { false };

	html(page, "<figure class=moments>");
	plot_begin(&plot, "The moments before the hang", WIDE_MARGIN, WIDE_MARGIN);
	for (unsigned r = 0; r < moments->count; r++) {
		const struct moments_row *row = &moments->rows[r];

		html(page,
		     "<g transform='translate(0 %u)'><text class='end %s' x=-6 y=9>rank %d</text>",
		     r * MOMENT_HEIGHT + 1, row->at_fault ? "alarm" : "", row->rank->number);
		if (row->at_fault)
			html(page, "<text class=alarm x=%d y=9>◂ at fault</text>", WIDE_PLOT + 4);
		plot_cells(&line, row->columns, 1, MOMENT_COLUMNS, classes, MOMENT_KINDS);
		html(page, "</g>");
		for (unsigned c = 0; c < MOMENT_COLUMNS; c++)
			used[row->columns[c]] = true;
	}
	plot_time_axis(&plot, chapter->diagnosis->hang_ns);
	show_trouble(&plot, chapter);
	plot_end(&plot);
	html(page, "<figcaption>");
	for (int kind = 1; kind < MOMENT_KINDS; kind++)
		if (used[kind])
			html(page, "<span class=key><i class=%s></i>%s</span>", classes[kind],
			     meanings[kind]);
	if (moments->count < chapter->launch->ranks->len)
		html(page, "%u of %s ranks, from each group below.", moments->count,
		     text_count(chapter->launch->ranks->len).text);
	html(page, "</figcaption></figure>");
}

static void show_standing(GString *page, const struct standing *standing)
{
	g_autofree char *ranks = describe_ranks(standing->ranks);

	html(page, "<tr class='%s'><td>%s%s<td>%s<td>%s", standing->at_fault ? "bad" : "", ranks,
	     standing->at_fault ? ", at fault" : "",
	     standing->last_finished ? standing->last_finished : "-",
	     standing->waits_in ? standing->waits_in : "-");
}

void show_hang(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	const GPtrArray *standings = chapter->diagnosis->standings;
	unsigned shown = 0;

	if (chapter->moments->count)
		show_moments(page, chapter);
	html_table(page, "standings", "Ranks|Last finished|Waits in");
	for (int at_fault = true; at_fault >= false; at_fault--) {
		for (unsigned s = 0; s < standings->len && shown < MOST_STANDINGS; s++) {
			const struct standing *standing = standings->pdata[s];

			if (standing->at_fault == at_fault) {
				show_standing(page, standing);
				shown++;
			}
		}
	}
	html_table_end(page, shown, standings->len);
}
