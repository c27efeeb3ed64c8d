#include "analyzer/page/page.h"

#include "analyzer/output/draft.h"
#include "analyzer/page/sections.h"

enum { MOST_CHAPTERS = 200, MOST_WARNINGS = 40 };

/* page.css, as the build has embedded it. */
extern const char page_style[];

enum need { NEEDS_NOTHING, NEEDS_RANKS, NEEDS_HANG };

static const struct section {
	const char *title;
	section_view *show;
	enum need need;
} sections[] = {
	{ "The moments before the hang", show_hang, NEEDS_HANG },
	{ "Step time", show_steps, NEEDS_RANKS },
	{ "Ranks over time", show_heat, NEEDS_RANKS },
	{ "Links", show_links, NEEDS_RANKS },
	{ "Bandwidth by size", show_speeds, NEEDS_RANKS },
	{ "GPUs and nodes", show_telemetry },
	{ "Coverage", show_coverage, NEEDS_RANKS },
	{ "What is missing from the trace", show_gaps },
};

/* The policy lets in this style sheet and nothing else. */
static void show_head(GString *page, const Postmortem *postmortem)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	g_autofree char *headline = headline_of(postmortem->first);
	uint8_t digest[32];
	size_t size = sizeof(digest);

	g_checksum_update(checksum, (const uint8_t *)page_style, -1);
	g_checksum_get_digest(checksum, digest, &size);

	g_autofree char *hash = g_base64_encode(digest, size);

	html(page,
	     "<!doctype html><html lang=en><meta charset=utf-8>"
	     "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
	     "style-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">"
	     "<meta name=viewport content='width=device-width, initial-scale=1'>"
	     "<title>%s · NCCL postmortem</title>",
	     hash, headline);
	g_string_append_printf(page, "<style>%s</style>\n", page_style);
	html(page, "<svg class=definitions aria-hidden=true><marker id=dot viewBox='-1 -1 2 2' "
		   "markerWidth=3 markerHeight=3><circle class=point r='1'/></marker></svg>");
}

static void show_contents(GString *page, const GPtrArray *chapters)
{
	html_table(page, "launches", "Launch|Started|>Ranks|Verdict");
	for (unsigned c = 0; c < MIN(chapters->len, MOST_CHAPTERS); c++) {
		const struct chapter *chapter = chapters->pdata[c];
		g_autofree char *headline = headline_of(chapter);

		html(page,
		     "<tr class='%s'><td><a href='#launch%u'>%s</a><td>%s<td class=n>%s<td>%s",
		     chapter->worst ? "bad" : "", c, chapter->launch->id,
		     text_time(chapter->launch->start_ns).text,
		     text_count(chapter->launch->ranks->len).text, headline);
	}
	html_table_end(page, MOST_CHAPTERS, chapters->len);
}

static void show_chapter(GString *page, const Postmortem *postmortem, unsigned index)
{
	const struct chapter *chapter = postmortem->chapters->pdata[index];
	enum need has = chapter->moments	      ? NEEDS_HANG
			: chapter->launch->ranks->len ? NEEDS_RANKS
						      : NEEDS_NOTHING;

	html(page, "<article id=launch%u>", index);
	if (postmortem->chapters->len > 1)
		html(page, "<h2 class='launch %s'>Launch %s</h2>", tone_of(chapter),
		     chapter->launch->id);
	show_findings(page, postmortem, chapter);
	if (chapter->stats)
		show_figures(page, postmortem, chapter);
	else
		html(page, "<p class=note>For its charts, add <code>--launch %s</code>.</p>",
		     chapter->launch->id);
	for (size_t s = 0; chapter->stats && s < G_N_ELEMENTS(sections); s++) {
		if (sections[s].need > has)
			continue;
		html(page, "<section><h2>%s</h2>", sections[s].title);
		sections[s].show(page, postmortem, chapter);
		g_string_append(page, "</section>\n");
	}
	html(page, "</article>");
}

static void show_page(GString *page, const Postmortem *postmortem)
{
	show_head(page, postmortem);
	show_verdict(page, postmortem);
	html(page, "<main>");
	if (postmortem->chapters->len > 1)
		show_contents(page, postmortem->chapters);
	for (unsigned c = 0; c < MIN(postmortem->chapters->len, MOST_CHAPTERS); c++)
		show_chapter(page, postmortem, c);
	if (postmortem->checks)
		show_checks(page, postmortem, NULL);
	if (postmortem->warnings->len)
		html(page, "<h2>Trouble with the files</h2>");
	html_list(page, postmortem->warnings, MOST_WARNINGS);
	g_string_append(page,
			"</main><footer class=note>ncclana " NCCLREC_VERSION
			". Time axes count from the launch's start, or from the hang.</footer>\n");
}

bool page_write(const Scope *scope, const char *path, const Profile *profile,
		const char *profile_name, GError **error)
{
	g_autoptr(Draft) draft = draft_new();
	FILE *file = draft_open(draft, path, error);
	g_autoptr(Postmortem) postmortem =
		file ? postmortem_new(scope, profile, profile_name, error) : NULL;
	g_autoptr(GString) page = g_string_new(NULL);

	if (!postmortem)
		return false;
	show_page(page, postmortem);
	return (fwrite(page->str, 1, page->len, file) == page->len || fail_to_write(path, error)) &&
	       draft_commit(draft, error);
}
