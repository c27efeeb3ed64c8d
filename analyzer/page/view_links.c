/* Who sent what to whom, and how fast. */
#include "analyzer/page/sections.h"

#include "analyzer/run/roster.h"

#include <math.h>

enum { MATRIX_SIZE = 384, MATRIX_MARGIN = 70, SLOWEST_LINKS = 5, MOST_RINGS = 8 };

static void show_link_cell(GString *page, const struct matrix *matrix,
			   const struct matrix_cell *cell)
{
	const struct link_stats *link = cell->slowest;

	html(page, "%s", text_bytes(cell->link_bytes).text);
	if (link && matrix->bands.each > 1)
		html(page, "; the slowest, %d → %d,", link->source, link->destination);
	if (link)
		html(page, " at %.1f GB/s", link->bandwidth);
}

static const char *class_of(const struct matrix *matrix, const struct matrix_cell *cell, bool links)
{
	if (links && !cell->slowest)
		return "unrated";

	double share = links ? 1 - cell->slowest->bandwidth / matrix->best_bandwidth
			     : cell->message_bytes / matrix->most_message_bytes;

	/* The palest shade is too near an empty cell. */
	return shade_classes[2 + lround(share * (SHADES - 2))];
}

static void show_rings(const struct plot *plot, const struct chapter *chapter)
{
	const GPtrArray *findings = chapter->diagnosis->findings;
	const struct bands *bands = &chapter->matrix->bands;
	double side = plot->width / bands->count;

	for (unsigned i = 0; i < MIN(findings->len, MOST_RINGS); i++) {
		const struct finding *finding = findings->pdata[i];
		unsigned row = finding->rank / bands->each, column = finding->peer / bands->each;

		if (finding->rank >= 0 && finding->peer >= 0)
			html(plot->page, "<circle class=ring cx=%.1f cy=%.1f r='%.1f'/>",
			     (column + 0.5) * side, (row + 0.5) * side, side * 0.7 + 4);
	}
}

static void show_matrix(GString *page, const struct chapter *chapter, bool links)
{
	const struct matrix *matrix = chapter->matrix;
	const struct bands *bands = &matrix->bands;
	struct plot plot = { page, MATRIX_SIZE, MATRIX_SIZE };
	const char *title = links ? "Network rate" : "Messages";
	g_autofree char *best = g_strdup_printf("%.1f GB/s", matrix->best_bandwidth);

	html(page, "<figure class='%s'><figcaption><b>%s</b> ",
	     links ? "network hot" : "messages cool", title);
	if (!links)
		html_scale(page, "0", text_bytes(matrix->most_message_bytes).text);
	else if (matrix->rated->len)
		html_scale(page, best, "0");
	html(page, "</figcaption>");
	plot_begin(&plot, title, MATRIX_MARGIN, 16);
	html(page, "<g class=cells transform='scale(%f)'>", plot.width / bands->count);
	for (unsigned i = 0; i < bands->count * bands->count; i++) {
		const struct matrix_cell *cell = &matrix->cells[i];
		unsigned row = i / bands->count, column = i % bands->count;

		if (!(links ? cell->link_bytes : cell->message_bytes))
			continue;
		html(page, "<path class=%s d='M%u %uh1v1h-1z'><title>%s → %s: ",
		     class_of(matrix, cell, links), column, row, text_band(bands, row).text,
		     text_band(bands, column).text);
		if (links)
			show_link_cell(page, matrix, cell);
		else
			html(page, "%s", text_bytes(cell->message_bytes).text);
		html(page, "</title></path>");
	}
	html(page, "</g>");
	show_rings(&plot, chapter);
	plot_rank_axis(&plot, bands, false);
	plot_rank_axis(&plot, bands, true);
	plot_end(&plot);
	html(page, "</figure>");
}

static void show_slowest(GString *page, const struct chapter *chapter)
{
	const GPtrArray *rated = chapter->matrix->rated;

	html(page,
	     "<figure class=rest><figcaption><b>Slowest links</b> of %s, whose median is %.1f "
	     "GB/s</figcaption>",
	     text_count(rated->len).text,
	     ((struct link_stats *)rated->pdata[rated->len / 2])->bandwidth);
	html_table(page, "slowest", "From|To|>GB/s|>Sent");
	for (unsigned i = 0; i < MIN(rated->len, SLOWEST_LINKS); i++) {
		const struct link_stats *link = rated->pdata[i];

		html(page, "<tr><td>rank %d (%s)<td>rank %d (%s)<td class=n>%.1f<td class=n>%s",
		     link->source, roster_host(chapter->launch, link->source), link->destination,
		     roster_host(chapter->launch, link->destination), link->bandwidth,
		     text_bytes(link->bytes).text);
	}
	html_table_end(page, 0, 0);
	html(page, "</figure>");
}

void show_links(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	const struct matrix *matrix = chapter->matrix;
	bool has_links = chapter->stats->links->len, has_messages = matrix->most_message_bytes > 0;

	if (!has_links)
		html(page, "<p class=none>No network transfer was recorded. Within a host, NCCL "
			   "reports none.</p>");
	if (!has_links && !has_messages)
		return;
	html(page, "<div class=pair>");
	if (has_links)
		show_matrix(page, chapter, true);
	if (has_messages)
		show_matrix(page, chapter, false);
	if (matrix->rated->len)
		show_slowest(page, chapter);
	html(page, "</div><p class=note>A row sends to a column; point at a cell for its figures.");
	if (matrix->bands.each > 1)
		html(page,
		     " A cell is %u by %u ranks, and shows their slowest link or all their bytes.",
		     matrix->bands.each, matrix->bands.each);
	if (has_links)
		html(page, " A dark grey link sent too little at a time to show its rate.");
	if (has_messages)
		html(page, " Messages are sends and all-to-alls, each counted once.");
	html(page, "</p>");
}
