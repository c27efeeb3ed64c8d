#include "analyzer/run/orders.h"

#include "analyzer/configured.h"

#include <stdlib.h>

#define DECLARE(name) extern const struct visitor_kind name##_kind;
#define LIST(name) &name##_kind,
VISITOR_KINDS(DECLARE)
static const struct visitor_kind *const kinds[] = { VISITOR_KINDS(LIST) };

struct order {
	enum { OPEN, SWEEP, CLOSE, LEAVE } what;
	unsigned run, launch, jobs;
	unsigned count; /* of the files or the visitors that follow */
	int64_t from_ns, to_ns;
};

static Team team = { .size = 1, .on_this_host = 1 };

const Team *orders_team(void)
{
	return &team;
}

static void give(struct order order)
{
	g_auto(Parcel) parcel = { 0 };

	CARRY(&parcel, order);
	team_share(&team, &parcel);
}

unsigned order_opening(GPtrArray *files, unsigned jobs)
{
	static unsigned runs;
	struct order order = { OPEN, ++runs, .jobs = jobs, .count = files->len };
	g_auto(Parcel) parcel = { 0 };

	if (team.size == 1)
		return 0;
	CARRY(&parcel, order);
	for (unsigned i = 0; i < files->len; i++)
		carry_text(&parcel, files->pdata[i]);
	team_share(&team, &parcel);
	return order.run;
}

static void obey_opening(Parcel *parcel, const struct order *order, GHashTable *runs)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
	Run *run;

	for (unsigned i = 0; i < order->count; i++)
		g_ptr_array_add(files, carry_text(parcel, NULL));
	run = run_open_together(&team, files, named, order->jobs, NULL);
	if (run)
		g_hash_table_insert(runs, GUINT_TO_POINTER(order->run), run);
}

void order_closing(const Run *run)
{
	if (run->number)
		give((struct order){ CLOSE, run->number });
}

bool order_sweep(const struct launch *launch, const struct sweep_range *range,
		 const struct visitor *visitors, size_t visitor_count)
{
	struct order order = { SWEEP,	      launch->run->number, 0,		range->jobs,
			       visitor_count, range->from_ns,	   range->to_ns };
	g_auto(Parcel) parcel = { 0 };

	if (!order.run || !g_ptr_array_find(launch->run->launches, launch, &order.launch))
		return false;
	CARRY(&parcel, order);
	for (const struct visitor *visitor = visitors; visitor < visitors + visitor_count;
	     visitor++) {
		unsigned kind = 0;

		while (kind < G_N_ELEMENTS(kinds) && kinds[kind] != visitor->kind)
			kind++;
		if (kind == G_N_ELEMENTS(kinds))
			return false;
		CARRY(&parcel, kind);
		carry_bytes(&parcel, visitor->setup, visitor->setup_size);
	}
	team_share(&team, &parcel);
	return true;
}

static void obey_sweep(Parcel *parcel, const struct order *order, const Run *run)
{
	/* All assemble a run from the same summaries, so it opened here as it did in the lead. */
	g_assert(run && order->launch < run->launches->len);

	struct launch *launch = run->launches->pdata[order->launch];
	struct sweep_range range = { order->from_ns, order->to_ns, order->jobs };
	g_autofree struct visitor *visitors = g_new(struct visitor, order->count);

	for (unsigned v = 0, kind; v < order->count; v++) {
		CARRY(parcel, kind);
		visitors[v] = kinds[kind]->begin(launch);
		carry_bytes(parcel, visitors[v].setup, visitors[v].setup_size);
	}
	/* The lead hears of any error, and reports it. */
	sweep_together(&team, launch, &range, visitors, order->count, NULL, NULL);
	for (unsigned v = 0; v < order->count; v++)
		visitors[v].kind->free(visitors[v].data);
}

static void obey(void)
{
	g_autoptr(GHashTable) runs =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)run_free);

	for (struct order order = { OPEN }; order.what != LEAVE;) {
		g_auto(Parcel) parcel = { 0 };

		team_share(&team, &parcel);
		CARRY(&parcel, order);
		if (order.what == OPEN)
			obey_opening(&parcel, &order, runs);
		else if (order.what == SWEEP)
			obey_sweep(&parcel, &order,
				   g_hash_table_lookup(runs, GUINT_TO_POINTER(order.run)));
		else if (order.what == CLOSE)
			g_hash_table_remove(runs, GUINT_TO_POINTER(order.run));
	}
}

static void leave(void)
{
	if (team.self == TEAM_LEAD)
		give((struct order){ LEAVE });
	team_leave(&team);
}

bool orders_begin(const char *module, complain_fn *complain, GError **error)
{
	if (team.transport)
		return true;
	if (!team_join(&team, module, complain, error))
		return false;
	atexit(leave);
	if (team.self == TEAM_LEAD)
		return true;
	obey();
	exit(EXIT_SUCCESS);
}
