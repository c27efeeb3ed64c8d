#include "analyzer/extract/extract.h"

#include "analyzer/extract/copy.h"
#include "analyzer/output/draft.h"
#include "analyzer/run/roster.h"

#include <unistd.h>

/* What the ranks did just before they stopped belongs to a hang's evidence. */
#define LEAD_IN_NS INT64_C(1000000000)

struct work {
	struct extract *extract;
	struct clock_report *clocks;
	struct sweep_range range; /* without limits where it does not cut */
	Draft *draft;
};

/* The moments that decide where to cut, on the aligned clock. */
struct landmarks {
	int64_t start_ns, end_ns, last_activity_ns, oldest_open_ns;
};

static struct landmarks find_landmarks(const struct work *work)
{
	GPtrArray *ranks = work->extract->launch->ranks;
	struct landmarks marks = { INT64_MAX, 0, 0, INT64_MAX };

	for (unsigned r = 0; r < ranks->len; r++) {
		const struct rank *rank = ranks->pdata[r];
		const struct clock_report *clock = &work->clocks[rank->clock_index];
		int64_t active_ns = rank->last.time_ns ? rank->last.last_activity_ns : rank->end_ns;

		marks.start_ns = MIN(marks.start_ns, clock_report_align(clock, rank->start_ns));
		marks.end_ns = MAX(marks.end_ns, clock_report_align(clock, rank->end_ns));
		marks.last_activity_ns = MAX(
			marks.last_activity_ns,
			clock_report_align(clock, CLAMP(active_ns, rank->start_ns, rank->end_ns)));
		for (unsigned i = 0; i < rank->open_operations->len; i++) {
			int64_t ns = g_array_index(rank->open_operations, struct nt_operation, i)
					     .issue_ns;

			marks.oldest_open_ns = MIN(
				marks.oldest_open_ns,
				clock_report_align(clock, CLAMP(ns, rank->start_ns, rank->end_ns)));
		}
	}
	return marks;
}

static bool choose_range(struct work *work, GError **error)
{
	struct extract *extract = work->extract;
	struct sweep_range *range = &work->range;
	struct landmarks marks;

	if (range->from_ns == INT64_MIN && range->to_ns == INT64_MAX)
		return true;
	if (!sweep(extract->launch, range, NULL, 0, work->clocks, error))
		return false;
	marks = find_landmarks(work);
	if (extract->ranks->len && (range->from_ns > marks.end_ns || range->to_ns < marks.start_ns))
		return fail(error, "launch %s has nothing between --from and --to",
			    extract->launch->id);
	if (!extract->ranks->len)
		return true;
	if (range->to_ns >= marks.last_activity_ns) {
		extract->ends_later = range->to_ns < marks.end_ns;
		range->to_ns = INT64_MAX;
		extract->begins_earlier = range->from_ns > marks.oldest_open_ns - LEAD_IN_NS;
	}
	if (extract->begins_earlier) {
		range->from_ns = marks.oldest_open_ns - LEAD_IN_NS;
		/* During a hang nothing ties the clocks. */
		if (!sweep(extract->launch, range, NULL, 0, work->clocks, error))
			return false;
	}
	if (range->from_ns <= marks.start_ns)
		range->from_ns = INT64_MIN;
	return true;
}

static int64_t on_clock_of(const struct work *work, const struct rank *rank, int64_t ns)
{
	if (!rank || ns == INT64_MIN || ns == INT64_MAX)
		return ns;
	return ns + (ns - clock_report_align(&work->clocks[rank->clock_index], ns));
}

static void report_progress(void *data, double of_this_trace)
{
	const struct extract *extract = data;
	unsigned most_files = extract->ranks->len + extract->launch->contexts->len;

	if (extract->range.progress)
		extract->range.progress((extract->files + CLAMP(of_this_trace, 0, 0.99)) /
					most_files);
}

/* `neighbour` is a rank with the trace's clock, or NULL. */
static bool write_trace(struct work *work, struct copy_order order, const struct rank *neighbour,
			GError **error)
{
	struct extract *extract = work->extract;
	g_autofree char *name = order.rank ? g_strdup_printf("rank-%d.nctr", order.rank->number)
					   : g_strdup_printf("context-%u.nctr",
							     extract->files - extract->ranks->len);
	int fd = draft_trace(work->draft, extract->folder, name, error);
	bool fine;

	if (fd < 0)
		return false;
	order.from_ns = on_clock_of(work, neighbour, work->range.from_ns);
	order.to_ns = on_clock_of(work, neighbour, work->range.to_ns);
	order.lacks_ranks = extract->ranks->len < extract->launch->ranks->len;
	order.anonymizer = extract->anonymizer;
	order.folder = extract->folder;
	order.progress = report_progress;
	order.data = extract;
	fine = copy_trace(&order, fd, error);
	extract->bytes += lseek(fd, 0, SEEK_CUR);
	extract->files++;
	return (close(fd) == 0 || !fine || fail_to_write(extract->folder, error)) && fine;
}

static GHashTable *one_rank_by_host(GPtrArray *ranks)
{
	GHashTable *by_host = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned r = ranks->len; r-- > 0;)
		g_hash_table_insert(by_host, (char *)((struct rank *)ranks->pdata[r])->host,
				    ranks->pdata[r]);
	return by_host;
}

static bool write_traces(struct work *work, GError **error)
{
	const struct launch *launch = work->extract->launch;
	GPtrArray *ranks = work->extract->ranks;
	g_autoptr(GHashTable) kept = one_rank_by_host(ranks), all = one_rank_by_host(launch->ranks);
	int world = roster_size(launch);

	for (unsigned r = 0; r < ranks->len; r++)
		if (!write_trace(work, (struct copy_order){ ranks->pdata[r], .world = world },
				 ranks->pdata[r], error))
			return false;
	for (unsigned c = 0; c < launch->contexts->len; c++) {
		const struct context *context = launch->contexts->pdata[c];
		const char *host = g_hash_table_lookup(context->facts, "host");
		const struct rank *neighbour = host ? g_hash_table_lookup(kept, host) : NULL;

		if ((neighbour || !host || !g_hash_table_contains(all, host)) &&
		    !write_trace(work, (struct copy_order){ .context = context }, neighbour, error))
			return false;
	}
	return true;
}

/* Beside other traces, an extract would neither be small nor stay anonymous. */
static bool is_free(const char *folder, GError **error)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	return (listing ? !g_dir_read_name(listing) : !g_file_test(folder, G_FILE_TEST_EXISTS)) ||
	       fail(error, "%s: already there; name a new or empty folder", folder);
}

bool extract_write(struct extract *extract, GError **error)
{
	g_autofree struct clock_report *clocks =
		g_new0(struct clock_report, extract->launch->clocks + 1);
	g_autoptr(Draft) draft = draft_new();
	struct work work = { extract, clocks, extract->range, draft };
	bool fine = is_free(extract->folder, error) && choose_range(&work, error) &&
		    draft_whole_folder(draft, extract->folder, error) &&
		    write_traces(&work, error) && draft_commit(draft, error);

	if (extract->range.progress)
		extract->range.progress(1);
	return fine;
}
