#include "analyzer/cli/selection.h"

#include "analyzer/run/orders.h"
#include "analyzer/text/progress.h"

#include <math.h>
#include <string.h>

enum { MOST_JOBS = 1024, MOST_WARNINGS = 12 };

/* A plain number this large is Unix time, not an offset of three years. */
#define EARLIEST_UNIX_SECONDS 1e8

/* At once, so that only one process checks the rest of the command line and complains. */
static gboolean join_processes(const char *option, const char *value, void *data, GError **error)
{
	g_autofree char *module = cli_library("ncclrec/ncclana-mpi.so");

	return orders_begin(module, cli_message, error);
}

GOptionGroup *selection_options(Selection *selection)
{
	const GOptionEntry entries[] = {
		{ "launch", 0, 0, G_OPTION_ARG_STRING, &selection->launch,
		  "Only this launch: its id, latest or previous", "ID" },
		{ "from", 0, 0, G_OPTION_ARG_STRING, &selection->from,
		  "From a timestamp, or an offset: 90s after the start, -5m before the end",
		  "TIME" },
		{ "to", 0, 0, G_OPTION_ARG_STRING, &selection->to, "Up to a time, given likewise",
		  "TIME" },
		{ "jobs", 0, 0, G_OPTION_ARG_INT, &selection->jobs, "Threads (default: one a core)",
		  "N" },
		{ "mpi", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, join_processes,
		  "Share the work among the processes that mpirun or srun started" },
		{ NULL },
	};
	GOptionGroup *group = g_option_group_new("run", "", "", NULL, NULL);

	g_option_group_add_entries(group, entries);
	return group;
}

bool parse_duration(const char *text, int64_t *ns)
{
	static const struct {
		const char *suffix;
		double ns;
	} units[] = { { "us", 1e3 }, { "ms", 1e6 },   { "min", 60e9 },	{ "s", 1e9 },
		      { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 }, { "", 1e9 } };
	bool negative = *text == '-';
	double total = 0;

	text += negative || *text == '+';
	do {
		size_t unit = 0;
		char *end;
		double value = g_ascii_strtod(text, &end);

		while (!g_str_has_prefix(end, units[unit].suffix))
			unit++;
		if (!(g_ascii_isdigit(*text) || *text == '.') || end == text ||
		    (!*units[unit].suffix && (*end || total)))
			return false;
		total += value * units[unit].ns;
		text = end + strlen(units[unit].suffix);
	} while (*text);
	if (!(total < 0x1p62))
		return false;
	*ns = llround(negative ? -total : total);
	return true;
}

static bool parse_time(const char *text, const struct launch *launch, int64_t *ns)
{
	g_autoptr(GTimeZone) local = g_time_zone_new_local();
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(text, local);

	if (date) {
		*ns = CLAMP(g_date_time_to_unix(date), 0, 4000000000) * 1000000000 +
		      g_date_time_get_microsecond(date) * 1000;
		return true;
	}
	if (!parse_duration(text, ns))
		return false;
	if (*text == '-')
		*ns += launch->end_ns;
	else if (*ns < EARLIEST_UNIX_SECONDS * 1e9)
		*ns += launch->start_ns;
	return true;
}

static void show_progress(double fraction)
{
	static struct progress_line line;

	if (fraction < 1)
		progress_show(&line, "Reading the traces", fraction);
	else
		progress_clear(&line);
}

struct sweep_range selection_range(const Selection *selection, const struct launch *launch)
{
	struct sweep_range range = { INT64_MIN, INT64_MAX, selection->jobs, show_progress };

	if (selection->from)
		parse_time(selection->from, launch, &range.from_ns);
	if (selection->to)
		parse_time(selection->to, launch, &range.to_ns);
	return range;
}

static bool check_time(const char *option, const char *text, GError **error)
{
	int64_t ns;

	return !text || parse_time(text, &(struct launch){ 0 }, &ns) ||
	       fail(error,
		    "%s %s: expected a timestamp such as 2026-03-01T02:30:00Z, Unix seconds, or an "
		    "offset such as 90s or -5m",
		    option, text);
}

static bool check_order(const Selection *selection, GError **error)
{
	for (unsigned l = 0; l < selection->launches->len; l++) {
		struct sweep_range range =
			selection_range(selection, selection->launches->pdata[l]);

		if (range.from_ns <= range.to_ns)
			return true;
	}
	return !selection->launches->len ||
	       fail(error, "--from %s is later than --to %s", selection->from, selection->to);
}

static struct launch *named_launch(GPtrArray *launches, const char *name)
{
	for (unsigned l = 0; l < launches->len; l++) {
		struct launch *launch = launches->pdata[l];

		if (g_str_equal(name, launch->id) ||
		    (l < 2 && g_str_equal(name, l ? "previous" : "latest")))
			return launch;
	}
	return NULL;
}

/* A later step that never used NCCL, such as a clean-up, is not what anyone came to see. */
static struct launch *latest_with_ranks(GPtrArray *launches)
{
	for (unsigned l = 0; l < launches->len; l++)
		if (((struct launch *)launches->pdata[l])->ranks->len)
			return launches->pdata[l];
	return launches->len ? launches->pdata[0] : NULL;
}

static bool choose_launches(Selection *selection, const char *path, enum launch_default launches,
			    GError **error)
{
	GPtrArray *all = selection->run->launches;
	struct launch *chosen =
		selection->launch ? named_launch(all, selection->launch) : latest_with_ranks(all);

	selection->launches = g_ptr_array_new();
	if (!selection->launch && launches == ALL_LAUNCHES) {
		g_ptr_array_extend(selection->launches, all, NULL, NULL);
		return true;
	}
	if (!chosen && selection->launch)
		return fail(error, "%s: no launch '%s' among its %u; 'ncclana info' lists them",
			    path, selection->launch, all->len);
	if (!chosen)
		return fail(error, "%s: holds no recorded job, only imported results", path);
	g_ptr_array_add(selection->launches, chosen);
	if (!selection->launch && all->len > 1)
		g_ptr_array_add(
			selection->run->warnings,
			g_strdup_printf(
				"taking the latest of %u launches, %s; --launch chooses another",
				all->len, chosen->id));
	return true;
}

static Run *open_run(char *const *paths, unsigned jobs, GError **error)
{
	ProgressTimer *timer = progress_timer_new("Opening the run");
	Run *run = run_open(paths, jobs, error);

	progress_timer_free(timer);
	return run;
}

bool selection_open(Selection *selection, char *const *paths, enum launch_default launches,
		    GError **error)
{
	if (selection->jobs < 0 || selection->jobs > MOST_JOBS)
		return fail(error, "--jobs %d: expected 1 to %d", selection->jobs, MOST_JOBS);
	selection->jobs = team_threads(orders_team(), selection->jobs);
	if (!check_time("--from", selection->from, error) ||
	    !check_time("--to", selection->to, error))
		return false;
	selection->run = open_run(paths, selection->jobs, error);
	if (selection->run && choose_launches(selection, paths[0], launches, error) &&
	    check_order(selection, error))
		return true;
	g_clear_pointer(&selection->run, run_free);
	return false;
}

static void print_warnings(Run *run)
{
	run_report_damage(run);
	for (unsigned i = 0; i < MIN(run->warnings->len, MOST_WARNINGS); i++)
		cli_message("%s", (char *)run->warnings->pdata[i]);
	if (run->warnings->len > MOST_WARNINGS)
		cli_message("and %u more warnings", run->warnings->len - MOST_WARNINGS);
}

void selection_clear(Selection *selection)
{
	if (selection->run)
		print_warnings(selection->run);
	g_clear_pointer(&selection->run, run_free);
	g_clear_pointer(&selection->launches, g_ptr_array_unref);
	g_free(selection->launch);
	g_free(selection->from);
	g_free(selection->to);
}
