#include "analyzer/series/source.h"
#include "analyzer/series/telemetry.h"

#define SOURCES(X)                                                                                 \
	X(mosaic_operations)                                                                       \
	X(mosaic_links)                                                                            \
	X(mosaic_pipelines) /* reads the series of mosaic_operations */                            \
	X(own_launch)                                                                              \
	X(own_ranks)                                                                               \
	X(own_collectives)                                                                         \
	X(own_links)                                                                               \
	X(own_heartbeats)                                                                          \
	X(own_unfinished)                                                                          \
	X(own_diagnosis)

#define DECLARE(name) extern const struct source name##_source;
#define LIST(name) &name##_source,
SOURCES(DECLARE)
static const struct source *const sources[] = { SOURCES(LIST) };
enum { SOURCE_COUNT = G_N_ELEMENTS(sources) };

enum { SLICE_INTERVALS = 500, INTERVALS_WANTED = 500, MOST_DAYS = 366 };

/* An interval stays open this long for the sweep's late rows, which would count in the next one. */
#define LATE_ROWS_NS (8 * NS_PER_SECOND)

/* Intervals end at multiples of their length, so every replay of a launch has the same ones. */
struct clock {
	struct source_context context;
	int64_t reported_ns; /* the end of the latest interval in this sweep */
	int64_t sampled_ns;  /* of the latest that has been sampled, in any sweep */
};

struct producer {
	struct series_options options;
	struct series_sink sink;
	Telemetry *telemetry;
	struct clock clocks[SERIES_SET_COUNT];
	struct visitor visitors[SOURCE_COUNT + 1]; /* the last one takes the sweep's steps */
	int64_t limit_ns;			   /* no whole interval ends later in this sweep */
	int64_t advanced_ns;
	int64_t slice_start_ns;
	unsigned slice_intervals;
	uint64_t samples;
};

Producer *producer_new(const struct series_options *options, const struct series_sink *sink)
{
	Producer *producer = g_new0(Producer, 1);

	producer->options = *options;
	producer->sink = *sink;
	producer->telemetry = telemetry_new(&producer->options, &producer->sink);
	for (int set = 0; set < SERIES_SET_COUNT; set++)
		producer->clocks[set].context = (struct source_context){
			.options = &producer->options,
			.store = store_new(options->labels),
			.interval_ns =
				set == MOSAIC_SERIES ? MOSAIC_INTERVAL_NS : options->interval_ns,
		};
	return producer;
}

void producer_free(Producer *producer)
{
	if (!producer)
		return;
	for (int set = 0; set < SERIES_SET_COUNT; set++)
		store_free(producer->clocks[set].context.store);
	telemetry_free(producer->telemetry);
	g_free(producer);
}

const Store *producer_store(const Producer *producer, enum series_set set)
{
	return producer->clocks[set].context.store;
}

static unsigned sampled_series(const Producer *producer)
{
	unsigned series = 0;

	for (int set = 0; set < SERIES_SET_COUNT; set++)
		series += store_sampled_series(producer_store(producer, set));
	return series;
}

unsigned producer_series(const Producer *producer)
{
	return sampled_series(producer) + telemetry_series(producer->telemetry);
}

static size_t waiting_samples(const Producer *producer)
{
	size_t samples = 0;

	for (int set = 0; set < SERIES_SET_COUNT; set++)
		samples += store_waiting_samples(producer_store(producer, set));
	return samples;
}

uint64_t producer_samples(const Producer *producer)
{
	return producer->samples + waiting_samples(producer) +
	       telemetry_samples(producer->telemetry);
}

static int64_t latest_sample_ns(const Producer *producer)
{
	return MAX(producer->clocks[MOSAIC_SERIES].sampled_ns,
		   producer->clocks[OWN_SERIES].sampled_ns);
}

static bool hand_on_slice(Producer *producer, GError **error)
{
	g_autoptr(GArray) slice = g_array_new(FALSE, FALSE, sizeof(struct metric_series));

	if (!telemetry_send(producer->telemetry, latest_sample_ns(producer), error))
		return false;
	producer->samples += waiting_samples(producer);
	producer->slice_intervals = 0;
	for (int set = 0; set < SERIES_SET_COUNT; set++)
		store_take(producer->clocks[set].context.store, slice);
	return !slice->len ||
	       producer->sink.slice(producer->sink.data, (struct metric_series *)slice->data,
				    slice->len, error);
}

static int64_t stamp(const Producer *producer, int64_t ns)
{
	return ns / NS_PER_MS + producer->options.shift_ms;
}

static void close_interval(Producer *producer, enum series_set set, int64_t end_ns,
			   int64_t rows_before_ns)
{
	struct clock *clock = &producer->clocks[set];
	struct interval interval = { clock->reported_ns, end_ns, rows_before_ns };

	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (sources[i]->set == set)
			sources[i]->report(producer->visitors[i].data, &interval);
	clock->reported_ns = end_ns;
	if (end_ns <= clock->sampled_ns) {
		store_skip(clock->context.store);
		return;
	}
	if (!producer->slice_intervals++)
		producer->slice_start_ns = interval.start_ns;
	store_sample(clock->context.store, stamp(producer, interval.start_ns),
		     stamp(producer, end_ns));
	clock->sampled_ns = end_ns;
}

static bool slice_is_full(const Producer *producer, int64_t next_ns)
{
	return producer->slice_intervals &&
	       (next_ns - producer->slice_start_ns > SLICE_NS ||
		producer->slice_intervals >= SLICE_INTERVALS ||
		waiting_samples(producer) >= slice_samples(sampled_series(producer)));
}

/* Closes the sets' intervals in the order in which they end. */
static bool close_intervals(Producer *producer, int64_t done_ns, GError **error)
{
	for (;;) {
		int64_t next_ns = INT64_MAX;
		int next_set = 0;

		for (int set = 0; set < SERIES_SET_COUNT; set++) {
			const struct clock *clock = &producer->clocks[set];
			int64_t end_ns = clock->reported_ns + clock->context.interval_ns;

			if (producer->options.sets[set] && end_ns < next_ns) {
				next_ns = end_ns;
				next_set = set;
			}
		}
		if (next_ns > MIN(done_ns, producer->limit_ns))
			return true;
		if (slice_is_full(producer, next_ns) && !hand_on_slice(producer, error))
			return false;
		close_interval(producer, next_set, next_ns, next_ns);
	}
}

static bool step(void *data, int64_t done_ns, GError **error)
{
	return close_intervals(data, MAX(done_ns, 0) - LATE_ROWS_NS, error);
}

static void open_sources(Producer *producer, const struct launch *launch, int64_t start_ns,
			 const struct diagnosis *diagnosis)
{
	for (int set = 0; set < SERIES_SET_COUNT; set++) {
		struct clock *clock = &producer->clocks[set];

		clock->context.launch = launch;
		clock->context.diagnosis = diagnosis;
		clock->context.was_followed = producer->advanced_ns != 0;
		clock->context.from_ns = start_ns;
		clock->reported_ns = start_ns - start_ns % clock->context.interval_ns;
	}
	memset(producer->visitors, 0, sizeof(producer->visitors));
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (producer->options.sets[sources[i]->set])
			sources[i]->open(&producer->clocks[sources[i]->set].context,
					 &producer->visitors[i]);
	producer->visitors[SOURCE_COUNT] = (struct visitor){ producer, .step = step };
}

static void free_sources(Producer *producer)
{
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (producer->options.sets[sources[i]->set])
			sources[i]->free(producer->visitors[i].data);
}

static bool sweep_to_limit(Producer *producer, struct launch *launch,
			   const struct sweep_range *range, int64_t limit_ns, GError **error)
{
	if (limit_ns - producer->clocks->context.from_ns > NS_PER_SECOND * 86400 * MOST_DAYS)
		return fail(error,
			    "launch %s: longer than the limit of %d days for series; choose a part "
			    "with --from and --to",
			    launch->id, MOST_DAYS);
	producer->limit_ns = limit_ns;
	return sweep(launch, range, producer->visitors, SOURCE_COUNT + 1, NULL, error) &&
	       close_intervals(producer, limit_ns, error);
}

bool launch_span(const struct launch *launch, const struct sweep_range *range, int64_t *start_ns,
		 int64_t *end_ns)
{
	*start_ns = MAX(MAX(launch->start_ns, range->from_ns), 0);
	*end_ns = MIN(launch->end_ns, range->to_ns);
	return *start_ns <= *end_ns;
}

/* The shortest time after which the intervals of both sets end together. */
static int64_t common_period_ns(const Producer *producer, int64_t own_ns)
{
	int64_t period_ns = MOSAIC_INTERVAL_NS;

	if (!producer->options.sets[MOSAIC_SERIES])
		return own_ns;
	while (producer->options.sets[OWN_SERIES] && period_ns % own_ns)
		period_ns += MOSAIC_INTERVAL_NS;
	return period_ns;
}

bool producer_advance(Producer *producer, struct launch *launch, const struct sweep_range *range,
		      GError **error)
{
	struct source_context *own = &producer->clocks[OWN_SERIES].context;
	int64_t own_ns = own->interval_ns ? own->interval_ns : FOLLOWING_INTERVAL_NS;
	int64_t until_ns = range->to_ns - range->to_ns % common_period_ns(producer, own_ns);
	struct sweep_range part = { producer->advanced_ns ? producer->advanced_ns : range->from_ns,
				    until_ns - 1, range->jobs };
	int64_t start_ns =
		producer->advanced_ns ? part.from_ns : MAX(part.from_ns, launch->start_ns);

	if (until_ns <= start_ns)
		return true;
	own->interval_ns = own_ns;
	telemetry_open(producer->telemetry, launch, range);
	open_sources(producer, launch, start_ns, NULL);

	bool fine = sweep_to_limit(producer, launch, &part, until_ns, error);

	free_sources(producer);
	producer->advanced_ns = until_ns;
	fine = fine && hand_on_slice(producer, error) &&
	       telemetry_send(producer->telemetry, until_ns, error);
	telemetry_close(producer->telemetry);
	return fine;
}

static int64_t interval_for(int64_t length_ns)
{
	static const int round_ms[] = {
		100, 200, 500, 1000, 2000, 5000, 10000, 15000, 30000, 60000
	};

	for (size_t i = 0; i < G_N_ELEMENTS(round_ms); i++)
		if (length_ns <= INTERVALS_WANTED * NS_PER_MS * round_ms[i])
			return round_ms[i] * NS_PER_MS;
	return LONGEST_INTERVAL_NS;
}

static bool is_whole(const struct launch *launch)
{
	for (unsigned i = 0; i < launch->ranks->len; i++)
		if (((const struct rank *)launch->ranks->pdata[i])->lacks_start)
			return false;
	return true;
}

static bool end_series(Producer *producer, int64_t after_ns, GError **error)
{
	for (int set = 0; set < SERIES_SET_COUNT; set++)
		store_end(producer->clocks[set].context.store,
			  stamp(producer, latest_sample_ns(producer) + after_ns));
	return hand_on_slice(producer, error) &&
	       telemetry_send(producer->telemetry, INT64_MAX, error) &&
	       telemetry_end(producer->telemetry, after_ns, error);
}

/* The markers come before the next sample's time, which a later replay may then still use. */
bool producer_abandon(Producer *producer, GError **error)
{
	return end_series(producer, SHORTEST_INTERVAL_NS / 2, error);
}

/* The last interval ends with the launch, not on the grid, so nothing is stamped later than that.
 */
static void close_last_intervals(Producer *producer, int64_t end_ns)
{
	for (int set = 0; set < SERIES_SET_COUNT; set++)
		if (producer->options.sets[set])
			end_ns = MAX(end_ns, MAX(producer->clocks[set].reported_ns,
						 producer->clocks[set].sampled_ns) +
						     SHORTEST_INTERVAL_NS);
	for (int set = 0; set < SERIES_SET_COUNT; set++)
		if (producer->options.sets[set])
			close_interval(producer, set, end_ns, INT64_MAX);
}

bool producer_finish(Producer *producer, struct launch *launch, const struct sweep_range *range,
		     const struct diagnosis *diagnosis, GError **error)
{
	struct source_context *own = &producer->clocks[OWN_SERIES].context;
	struct sweep_range rest = *range;
	int64_t start_ns, end_ns;

	telemetry_open(producer->telemetry, launch, range);
	if (!launch->ranks->len)
		return end_series(producer, STALE_AFTER_NS, error);
	if (!launch_span(launch, range, &start_ns, &end_ns))
		return producer_abandon(producer, error);
	if (!own->interval_ns)
		own->interval_ns = interval_for(end_ns - start_ns);
	if (producer->advanced_ns && !is_whole(launch)) {
		start_ns = rest.from_ns = producer->advanced_ns;
		g_ptr_array_add(
			launch->run->warnings,
			g_strdup_printf("launch %s: the size cap has removed its start, so its "
					"totals stay as they were followed and may be short",
					launch->id));
	} else {
		for (int set = 0; set < SERIES_SET_COUNT; set++)
			store_recount(producer->clocks[set].context.store);
	}
	open_sources(producer, launch, start_ns, diagnosis);

	bool fine = sweep_to_limit(producer, launch, &rest, end_ns - SHORTEST_INTERVAL_NS, error);

	if (fine)
		close_last_intervals(producer, end_ns);
	free_sources(producer);
	return fine && end_series(producer, STALE_AFTER_NS, error);
}
