#include "analyzer/run/sweep.h"

#include "analyzer/run/handover.h"
#include "analyzer/run/orders.h"
#include "analyzer/run/track.h"

#include <unistd.h>

/* Steps adapt to hold about a block of each rank: more wastes memory, fewer wastes system calls. */
#define SHORTEST_STEP_NS (SECOND_NS / 16)
#define FIRST_STEP_NS (SECOND_NS / 4)
#define LONGEST_STEP_NS (2 * SECOND_NS)
enum { FEW_ROWS = 384, MANY_ROWS = 2048, MANY_ROWS_IN_ALL = 1 << 20 };

/* What may wait for better clocks: the more of these two. */
enum { MOST_HELD_BYTES = 96 << 20, MOST_HELD_BYTES_A_RANK = 24 << 10 };

enum { OPEN_FILES_ALONE = 128 };

struct sweeper {
	struct course course;
	const Division *division;
	Workers *workers;
	unsigned jobs;
	Reader *readers;
	struct track *tracks;
	size_t open_files;
	int64_t step_ns;
};

/* Where the tracks stand after reading. Every decision about a step comes from that of all the
 * processes together, so each takes the steps that one alone would. */
struct standing {
	int64_t next_ns;
	size_t rows_loaded, held_bytes;
	bool has_mail, has_error;
};

static void start_track(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;

	track_start(&sweeper->tracks[item], &sweeper->course, sweeper->division->ranks[item],
		    &sweeper->readers[worker]);
	sweeper->tracks[item].cursor.keeps_open = item < sweeper->open_files;
}

static void load_track(void *data, size_t item, unsigned worker)
{
	struct sweeper *sweeper = data;

	track_load(&sweeper->tracks[item], &sweeper->readers[worker]);
}

static void align_track(void *data, size_t item, unsigned worker)
{
	track_align(&((struct sweeper *)data)->tracks[item]);
}

static void deliver_track(void *data, size_t item, unsigned worker)
{
	track_deliver(&((struct sweeper *)data)->tracks[item]);
}

static void for_each_track(struct sweeper *sweeper, void (*body)(void *, size_t, unsigned))
{
	workers_run(sweeper->workers, sweeper->division->rank_count, body, sweeper);
}

static const GError *read_error(const struct sweeper *sweeper)
{
	for (unsigned i = 0; i < sweeper->jobs; i++)
		if (sweeper->readers[i].error)
			return sweeper->readers[i].error;
	return NULL;
}

static struct standing take_stock(const struct sweeper *sweeper)
{
	const struct mailbag *mailbag = sweeper->course.audience.mailbag;
	struct standing all = { INT64_MAX };
	struct standing own = { INT64_MAX, .has_mail = mailbag && !mailbag_is_empty(mailbag),
				.has_error = read_error(sweeper) != NULL };
	g_auto(Parcel) parcel = { 0 };

	for (size_t r = 0; r < sweeper->division->rank_count; r++) {
		int64_t next_ns = track_next_ns(&sweeper->tracks[r]);

		own.next_ns = MIN(own.next_ns, next_ns);
		own.rows_loaded += sweeper->tracks[r].rows_loaded;
		if (!sweeper->course.holds_too_much)
			own.held_bytes += track_held_bytes(&sweeper->tracks[r]);
	}
	CARRY(&parcel, own);
	team_share(sweeper->division->team, &parcel);
	for (struct standing one; parcel_has_more(&parcel);) {
		CARRY(&parcel, one);
		all = (struct standing){ MIN(all.next_ns, one.next_ns),
					 all.rows_loaded + one.rows_loaded,
					 all.held_bytes + one.held_bytes,
					 all.has_mail || one.has_mail,
					 all.has_error || one.has_error };
	}
	return all;
}

static void adapt_step(struct sweeper *sweeper, size_t rows)
{
	size_t ranks = sweeper->division->launch->ranks->len;

	if (rows > MANY_ROWS * ranks ||
	    (rows > MANY_ROWS_IN_ALL && sweeper->step_ns > FIRST_STEP_NS))
		sweeper->step_ns = MAX(sweeper->step_ns / 2, SHORTEST_STEP_NS);
	else if (rows < FEW_ROWS * ranks && rows < MANY_ROWS_IN_ALL / 4)
		sweeper->step_ns = MIN(sweeper->step_ns * 2, LONGEST_STEP_NS);
}

static void refit_clocks(struct sweeper *sweeper)
{
	struct course *course = &sweeper->course;
	g_auto(Parcel) ties = sightings_fit(course->sightings, sweeper->workers, course->until_ns);

	clocks_update(course->clocks, &ties, course->until_ns);
}

static void match(struct sweeper *sweeper)
{
	struct course *course = &sweeper->course;
	int64_t offered_ns = course->until_ns;

	for (size_t r = 0; r < sweeper->division->rank_count; r++) {
		int64_t own_ns = track_offer(&sweeper->tracks[r]);

		offered_ns = MIN(offered_ns, own_ns);
	}
	course->round.now_ns = team_least(sweeper->division->team, offered_ns);
	meetings_convene(course->meetings, sweeper->workers, &course->round, &course->audience);
}

static int64_t delivered_ns(const struct sweeper *sweeper)
{
	int64_t done_ns = sweeper->course.until_ns;

	for (size_t r = 0; r < sweeper->division->rank_count; r++) {
		int64_t own_ns = track_done_ns(&sweeper->tracks[r]);

		done_ns = MIN(done_ns, own_ns);
	}
	return done_ns;
}

static bool tell_of_step(const struct sweeper *sweeper, GError **error)
{
	const struct audience *audience = &sweeper->course.audience;

	for (const struct visitor *visitor = audience->visitors;
	     visitor < audience->visitors + audience->count; visitor++)
		if (visitor->step && !visitor->step(visitor->data, delivered_ns(sweeper), error))
			return false;
	return true;
}

static void report_progress(const struct sweeper *sweeper)
{
	const struct sweep_range *range = sweeper->course.audience.range;
	const struct launch *launch = sweeper->division->launch;
	double from_ns = MAX(range->from_ns, launch->start_ns),
	       to_ns = MIN(range->to_ns, launch->end_ns);

	if (range->progress && sweeper->course.until_ns < to_ns && from_ns < to_ns)
		range->progress((sweeper->course.until_ns - from_ns) / (to_ns - from_ns));
}

static bool take_step(struct sweeper *sweeper, struct standing *standing, GError **error)
{
	struct course *course = &sweeper->course;
	const struct sweep_range *range = course->audience.range;
	size_t ranks = sweeper->division->launch->ranks->len;

	course->round.step++;
	course->until_ns =
		MAX(course->until_ns + sweeper->step_ns, MIN(standing->next_ns, INT64_MAX / 2));
	for_each_track(sweeper, load_track);
	refit_clocks(sweeper);
	*standing = take_stock(sweeper);
	if (standing->has_error)
		return team_agree(sweeper->division->team, read_error(sweeper), error);
	if (standing->has_mail)
		mailbag_deliver(course->audience.mailbag, &course->audience);
	adapt_step(sweeper, standing->rows_loaded);
	course->holds_too_much |=
		standing->held_bytes > MAX(MOST_HELD_BYTES, MOST_HELD_BYTES_A_RANK * ranks);
	course->round.last = standing->next_ns == INT64_MAX;
	course->round.saw_everything =
		course->round.last && range->from_ns == INT64_MIN && range->to_ns == INT64_MAX;
	if (course->round.last && !share_damage(sweeper->division, error))
		return false;
	for_each_track(sweeper, align_track);
	if (course->matches)
		match(sweeper);
	for_each_track(sweeper, deliver_track);
	return tell_of_step(sweeper, error);
}

static bool take_steps(struct sweeper *sweeper, GError **error)
{
	const struct audience *audience = &sweeper->course.audience;
	struct standing standing;

	for_each_track(sweeper, start_track);
	standing = take_stock(sweeper);
	while (!sweeper->course.round.last) {
		if (!take_step(sweeper, &standing, error))
			return false;
		report_progress(sweeper);
	}
	if (audience->mailbag)
		mailbag_deliver(audience->mailbag, audience);
	gather_visitors(sweeper->division, audience);
	return true;
}

/* The others are opened anew for each block, which a cluster's metadata server feels. */
static size_t files_to_keep_open(const Team *team, unsigned jobs)
{
	size_t allowed = sysconf(_SC_OPEN_MAX) / 2;

	allowed = team->size > 1 ? allowed : MIN(allowed, OPEN_FILES_ALONE);
	return allowed > jobs ? allowed - jobs : 0;
}

static void sweeper_init(struct sweeper *sweeper, const Division *division,
			 struct audience audience)
{
	struct course *course = &sweeper->course;
	unsigned jobs = CLAMP(audience.range->jobs, 1, MAX(division->rank_count, 1));

	*sweeper = (struct sweeper){
		.course = { audience, .sightings = sightings_new(division),
			    .meetings = meetings_new(division) },
		.division = division,
		.workers = workers_new(jobs),
		.jobs = jobs,
		.readers = g_new(Reader, jobs),
		.tracks = g_new0(struct track, division->rank_count),
		.open_files = files_to_keep_open(division->team, jobs),
		.step_ns = FIRST_STEP_NS,
	};
	course->clocks = clocks_new(division->launch, course->sightings);
	course->audience.mailbag = division->team->size > 1 ? mailbag_new(division) : NULL;
	for (size_t v = 0; v < audience.count; v++)
		course->matches |= audience.visitors[v].meeting || audience.visitors[v].matches;
	for (unsigned i = 0; i < jobs; i++) {
		reader_init(&sweeper->readers[i]);
		sweeper->readers[i].is_remote = division->team->self != TEAM_LEAD;
	}
}

static void sweeper_clear(struct sweeper *sweeper)
{
	for (unsigned i = 0; i < sweeper->jobs; i++)
		reader_clear(&sweeper->readers[i]);
	for (size_t r = 0; r < sweeper->division->rank_count; r++)
		track_clear(&sweeper->tracks[r]);
	g_clear_pointer(&sweeper->course.audience.mailbag, mailbag_free);
	meetings_free(sweeper->course.meetings);
	clocks_free(sweeper->course.clocks);
	sightings_free(sweeper->course.sightings);
	workers_free(sweeper->workers);
	g_free(sweeper->tracks);
	g_free(sweeper->readers);
}

bool sweep_together(const Team *team, struct launch *launch, const struct sweep_range *range,
		    const struct visitor *visitors, size_t visitor_count,
		    struct clock_report *clocks, GError **error)
{
	g_autoptr(Division) division = division_new(team, launch);
	struct sweeper sweeper;
	bool done;

	sweeper_init(&sweeper, division, (struct audience){ visitors, visitor_count, range });
	done = take_steps(&sweeper, error);
	if (range->progress)
		range->progress(1);
	if (clocks)
		clocks_report(sweeper.course.clocks, clocks);
	sweeper_clear(&sweeper);
	return done;
}

bool sweep(struct launch *launch, const struct sweep_range *range, const struct visitor *visitors,
	   size_t visitor_count, struct clock_report *clocks, GError **error)
{
	if (!launch->ranks->len)
		return true;

	bool spread = order_sweep(launch, range, visitors, visitor_count);

	return sweep_together(spread ? orders_team() : &team_of_one, launch, range, visitors,
			      visitor_count, clocks, error);
}
