#include "analyzer/run/run.h"

#include "analyzer/run/assembly.h"
#include "analyzer/run/discover.h"
#include "analyzer/run/orders.h"
#include "analyzer/run/summary.h"
#include "analyzer/run/workers.h"
#include "analyzer/text/units.h"

#include <inttypes.h>
#include <string.h>

/* So many files' summaries pass between the processes at once. */
enum { FILES_A_ROUND = 8192 };

struct opening {
	char **paths;
	struct summary *summaries;
	Reader *readers;
};

static void read_one(void *data, size_t item, unsigned worker)
{
	struct opening *opening = data;

	summary_read(&opening->summaries[item], opening->paths[item], &opening->readers[worker]);
}

/* Each process reads a stretch of the files, so that the file system is asked for each once. */
static void read_round(const Team *team, Workers *workers, struct opening all, size_t count)
{
	size_t first = team_first_item(team, team->self, count),
	       end = team_first_item(team, team->self + 1, count);
	g_auto(Parcel) parcel = { 0 };

	workers_run(workers, end - first, read_one,
		    &(struct opening){ all.paths + first, all.summaries + first, all.readers });
	if (team->size == 1)
		return;
	for (size_t i = first; i < end; i++) {
		summary_carry(&parcel, &all.summaries[i]);
		summary_clear(&all.summaries[i]);
	}
	team_share(team, &parcel);
	for (struct summary *summary = all.summaries; summary < all.summaries + count; summary++) {
		summary_carry(&parcel, summary);
		if (team->self == TEAM_LEAD && summary->segment.is_gone &&
		    file_is_here(summary->segment.path)) {
			g_free(summary->problem);
			summary->problem = g_strdup(NOT_SHARED);
			summary->unreadable = true;
		}
	}
}

static GArray *read_summaries(const Team *team, GPtrArray *paths, unsigned jobs)
{
	GArray *summaries = g_array_sized_new(FALSE, FALSE, sizeof(struct summary), paths->len);
	g_autofree Reader *readers = g_new(Reader, jobs);
	g_autoptr(Workers) workers = workers_new(jobs);

	g_array_set_size(summaries, paths->len);
	g_array_set_clear_func(summaries, (GDestroyNotify)summary_clear);
	for (unsigned i = 0; i < jobs; i++)
		reader_init(&readers[i]);
	for (unsigned done = 0; done < paths->len; done += FILES_A_ROUND)
		read_round(team, workers,
			   (struct opening){ (char **)paths->pdata + done,
					     &g_array_index(summaries, struct summary, done),
					     readers },
			   MIN(paths->len - done, FILES_A_ROUND));
	for (unsigned i = 0; i < jobs; i++)
		reader_clear(&readers[i]);
	return summaries;
}

/* One bad file among a folder's good ones is a warning: a killed job can leave it. */
static GPtrArray *usable_summaries(Run *run, GArray *summaries, GHashTable *named, GError **error)
{
	g_autoptr(GPtrArray) usable = g_ptr_array_new();
	const struct summary *fatal = NULL, *first_named = NULL;

	for (unsigned i = 0; i < summaries->len; i++) {
		struct summary *summary = &g_array_index(summaries, struct summary, i);
		const char *path = summary->segment.path;

		if (!summary->problem) {
			g_ptr_array_add(usable, summary);
			continue;
		}
		fatal = !fatal && summary->unreadable ? summary : fatal;
		if (!first_named && g_hash_table_contains(named, path) &&
		    !g_str_has_suffix(path, ".nctr"))
			first_named = summary;
		g_ptr_array_add(run->warnings,
				g_strdup_printf("%s: %s; left out", path, summary->problem));
	}
	fatal = fatal ? fatal : first_named;
	if (!fatal && !usable->len)
		fatal = &g_array_index(summaries, struct summary, 0);
	if (!fatal)
		return g_steal_pointer(&usable);
	fail(error, "%s: %s", fatal->segment.path, fatal->problem);
	return NULL;
}

static const char *trace_of(const struct summary *summary)
{
	const char *trace = g_hash_table_lookup(summary->facts, "trace");

	return trace ? trace : summary->segment.path;
}

/* Of two copies of one segment, the longer comes first. */
static int by_trace(const void *left, const void *right)
{
	const struct summary *a = *(struct summary *const *)left,
			     *b = *(struct summary *const *)right;
	int order = strcmp(trace_of(a), trace_of(b));

	order = order ? order : ORDER(a->segment.number, b->segment.number);
	return order ? order : ORDER(b->segment.size, a->segment.size);
}

static void clear_segment(void *segment)
{
	g_free(((struct segment *)segment)->path);
}

/* One trace's files, oldest first and each once. */
struct trace {
	GArray *segments;
	struct summary *oldest, *newest;
	struct summary *ending; /* the newest with a heartbeat */
	int64_t start_ns, end_ns;
};

static unsigned gather_trace(GPtrArray *usable, unsigned next, struct trace *trace)
{
	*trace = (struct trace){
		.segments = g_array_new(FALSE, FALSE, sizeof(struct segment)),
		.oldest = usable->pdata[next],
	};
	g_array_set_clear_func(trace->segments, clear_segment);
	for (; next < usable->len &&
	       g_str_equal(trace_of(usable->pdata[next]), trace_of(trace->oldest));
	     next++) {
		struct summary *summary = usable->pdata[next];
		struct segment segment = summary->segment;

		if (trace->newest && trace->newest->segment.number == segment.number)
			continue;
		segment.path = g_strdup(segment.path);
		g_array_append_val(trace->segments, segment);
		trace->newest = summary;
		trace->ending = summary->last.time_ns || !trace->ending ? summary : trace->ending;
	}
	g_assert(trace->newest);
	trace->start_ns = trace->oldest->segment.floor_ns;
	if (trace->oldest->segment.number == 0)
		trace->start_ns =
			MAX(0, fact_number(trace->oldest->facts, "start_ns", trace->start_ns));
	trace->end_ns = MAX(trace->newest->segment.ceiling_ns, trace->start_ns);
	return next;
}

static struct rank *rank_new(const struct trace *trace)
{
	struct rank *rank = g_new(struct rank, 1);
	const struct summary *ending = trace->ending;
	unsigned first = trace->oldest->segment.number;

	*rank = (struct rank){
		.facts = g_hash_table_ref(trace->newest->facts),
		.segments = trace->segments,
		.memberships = g_array_new(FALSE, TRUE, sizeof(struct membership)),
		.start_ns = trace->start_ns,
		.end_ns = trace->end_ns,
		.last = ending->last,
		.lacks_start = first > 0,
		.removed_operations =
			MAX(0, fact_number(trace->oldest->facts, "operations_before", 0)),
		.missing_segments =
			trace->newest->segment.number - first + 1 - trace->segments->len,
		.open_operations = g_array_ref(ending->open_operations),
		.open_transfers = g_array_ref(ending->open_transfers),
		.open_messages = g_array_ref(ending->open_messages),
		.open_lost = ending->open_lost || ending != trace->newest,
	};
	/* A later segment may have finished them. */
	if (ending != trace->newest) {
		g_array_set_size(rank->open_operations, 0);
		g_array_set_size(rank->open_transfers, 0);
		g_array_set_size(rank->open_messages, 0);
	}
	rank->host = rank_fact(rank, "host") ? rank_fact(rank, "host") : "unknown";
	rank->gpu_uuid = rank_fact(rank, "gpu_uuid");
	rank->gpu_bus_id = rank_fact(rank, "gpu_bus_id");
	return rank;
}

void rank_free(void *data)
{
	struct rank *rank = data;

	g_hash_table_unref(rank->facts);
	g_array_unref(rank->segments);
	g_array_unref(rank->memberships);
	g_array_unref(rank->open_operations);
	g_array_unref(rank->open_transfers);
	g_array_unref(rank->open_messages);
	g_free(rank);
}

static struct context *context_new(const struct trace *trace, const char *kind)
{
	struct context context = { kind ? kind : "unknown", g_hash_table_ref(trace->newest->facts),
				   trace->segments,	    trace->start_ns,
				   trace->end_ns,	    trace->ending->last };

	return g_memdup2(&context, sizeof(context));
}

static void context_free(void *data)
{
	struct context *context = data;

	g_hash_table_unref(context->facts);
	g_array_unref(context->segments);
	g_free(context);
}

static bool assemble(Run *run, GPtrArray *usable, GError **error)
{
	g_autoptr(GPtrArray) ranks = g_ptr_array_new();
	g_autoptr(GPtrArray) comm_rows = g_ptr_array_new();

	g_ptr_array_sort(usable, by_trace);
	for (unsigned next = 0; next < usable->len;) {
		struct trace trace;
		const char *kind;

		next = gather_trace(usable, next, &trace);
		kind = g_hash_table_lookup(trace.newest->facts, "kind");
		if (g_strcmp0(kind, "rank") != 0) {
			g_ptr_array_add(run->contexts, context_new(&trace, kind));
			continue;
		}
		g_ptr_array_add(ranks, rank_new(&trace));
		g_ptr_array_add(comm_rows,
				(trace.newest->comms->len ? trace.newest : trace.ending)->comms);
		if (((struct rank *)ranks->pdata[ranks->len - 1])->missing_segments)
			g_ptr_array_add(run->warnings,
					g_strdup_printf("%s: segments before this one are missing",
							trace.newest->segment.path));
	}

	if (comms_match(ranks, comm_rows, error))
		return launches_assemble(run, ranks, error);
	g_ptr_array_set_free_func(ranks, rank_free);
	return false;
}

Run *run_open_together(const Team *team, GPtrArray *files, GHashTable *named, unsigned jobs,
		       GError **error)
{
	g_autoptr(GArray) summaries = read_summaries(team, files, CLAMP(jobs, 1, files->len));
	g_autoptr(Run) run = g_new0(Run, 1);

	run->launches = g_ptr_array_new_with_free_func(launch_free);
	run->contexts = g_ptr_array_new_with_free_func(context_free);
	run->warnings = g_ptr_array_new_with_free_func(g_free);

	g_autoptr(GPtrArray) usable = usable_summaries(run, summaries, named, error);

	return usable && assemble(run, usable, error) ? g_steal_pointer(&run) : NULL;
}

Run *run_open(char *const *paths, unsigned jobs, GError **error)
{
	g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) files = discover_traces(paths, named, error);

	if (!files)
		return NULL;

	unsigned number = order_opening(files, jobs);
	Run *run = run_open_together(orders_team(), files, named, jobs, error);

	if (run)
		run->number = number;
	return run;
}

void run_free(Run *run)
{
	order_closing(run);
	g_ptr_array_unref(run->launches);
	g_ptr_array_unref(run->contexts);
	g_ptr_array_unref(run->warnings);
	g_free(run);
}

static void report_damage(Run *run, GArray *segments)
{
	for (unsigned i = 0; i < segments->len; i++) {
		struct segment *segment = &g_array_index(segments, struct segment, i);
		unsigned frames = segment->damaged_frames;

		if (frames > segment->damage_reported && segment->is_gone)
			g_ptr_array_add(run->warnings,
					g_strdup_printf("%s: removed while it was being read, so "
							"some of its rows are missing",
							segment->path));
		else if (frames > segment->damage_reported)
			g_ptr_array_add(
				run->warnings,
				g_strdup_printf(
					"%s: %u damaged, cut or missing frame%s from byte %" PRIu64
					" on; the rest is read",
					segment->path, frames, text_plural(frames),
					segment->first_damage));
		segment->damage_reported = frames;
	}
}

void run_report_damage(Run *run)
{
	for (unsigned l = 0; l < run->launches->len; l++) {
		const struct launch *launch = run->launches->pdata[l];

		for (unsigned r = 0; r < launch->ranks->len; r++)
			report_damage(run, ((struct rank *)launch->ranks->pdata[r])->segments);
	}
	for (unsigned c = 0; c < run->contexts->len; c++)
		report_damage(run, ((struct context *)run->contexts->pdata[c])->segments);
}
