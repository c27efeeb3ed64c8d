/* Groups ranks into launches: those that share a communicator, then those of one job and step that
 * ran at the same time. */
#include "analyzer/run/assembly.h"

#include <string.h>

enum { MOST_ABSENTEES = 1 << 22 };

static struct launch *launch_new(Run *run, GHashTable *facts, int64_t start_ns, int64_t end_ns)
{
	struct launch *launch = g_new0(struct launch, 1);

	launch->run = run;
	launch->job = g_hash_table_lookup(facts, "job");
	launch->step = g_hash_table_lookup(facts, "step");
	launch->start_ns = start_ns;
	launch->end_ns = end_ns;
	launch->ranks = g_ptr_array_new_with_free_func(rank_free);
	launch->comms = g_ptr_array_new_with_free_func(comm_free);
	launch->absentees = g_array_new(FALSE, FALSE, sizeof(struct absentee));
	launch->contexts = g_ptr_array_new();
	return launch;
}

void launch_free(void *data)
{
	struct launch *launch = data;

	g_free(launch->id);
	g_ptr_array_unref(launch->ranks);
	g_ptr_array_unref(launch->comms);
	g_array_unref(launch->absentees);
	g_ptr_array_unref(launch->contexts);
	g_free(launch);
}

static void stretch(struct launch *launch, int64_t start_ns, int64_t end_ns)
{
	launch->start_ns = MIN(launch->start_ns, start_ns);
	launch->end_ns = MAX(launch->end_ns, end_ns);
}

static void enlist(struct launch *launch, struct rank *rank)
{
	rank->launch = launch;
	g_ptr_array_add(launch->ranks, rank);
	stretch(launch, rank->start_ns, rank->end_ns);
}

static struct launch *launch_connected_to(Run *run, struct rank *first, GHashTable *seen_comms)
{
	struct launch *launch = launch_new(run, first->facts, first->start_ns, first->end_ns);

	enlist(launch, first);
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		for (unsigned i = 0; i < rank->memberships->len; i++) {
			struct comm *comm =
				g_array_index(rank->memberships, struct membership, i).comm;

			if (!comm || !g_hash_table_add(seen_comms, comm))
				continue;
			g_ptr_array_add(launch->comms, comm);
			for (int m = 0; m < comm->size; m++)
				if (comm->members[m] && !comm->members[m]->launch)
					enlist(launch, comm->members[m]);
		}
	}
	return launch;
}

static const char *first_fact(const struct launch *launch, const char *key)
{
	if (launch->ranks->len)
		return rank_fact(launch->ranks->pdata[0], key);
	return g_hash_table_lookup(((struct context *)launch->contexts->pdata[0])->facts, key);
}

static bool same_fact(const struct launch *a, const struct launch *b, const char *key)
{
	return g_strcmp0(first_fact(a, key), first_fact(b, key)) == 0;
}

static bool ran_together(const struct launch *a, const struct launch *b)
{
	int64_t overlap = MIN(a->end_ns, b->end_ns) - MAX(a->start_ns, b->start_ns);
	int64_t shorter = MIN(a->end_ns - a->start_ns, b->end_ns - b->start_ns);

	if (!same_fact(a, b, "job") || !same_fact(a, b, "step") || !same_fact(a, b, "requeue") ||
	    !same_fact(a, b, "restart"))
		return false;
	/* The tasks of a step that never used NCCL may be too brief to overlap. */
	return (a->step && !a->ranks->len) || overlap >= MIN(CLOCK_SLACK_NS, shorter / 4);
}

static void absorb(struct launch *launch, struct launch *other)
{
	for (unsigned r = 0; r < other->ranks->len; r++)
		((struct rank *)other->ranks->pdata[r])->launch = launch;
	stretch(launch, other->start_ns, other->end_ns);
	g_ptr_array_extend_and_steal(launch->ranks, g_ptr_array_ref(other->ranks));
	g_ptr_array_extend_and_steal(launch->comms, g_ptr_array_ref(other->comms));
	g_ptr_array_extend(launch->contexts, other->contexts, NULL, NULL);
	launch_free(other);
}

static int oldest_first(const void *left, const void *right)
{
	const struct launch *a = *(struct launch *const *)left, *b = *(struct launch *const *)right;

	return ORDER(a->start_ns, b->start_ns);
}

static int newest_first(const void *a, const void *b)
{
	return oldest_first(b, a);
}

static void add_merged(Run *run, GPtrArray *parts)
{
	unsigned first = run->launches->len;

	g_ptr_array_sort(parts, oldest_first);
	for (unsigned p = 0; p < parts->len; p++) {
		unsigned l = run->launches->len;

		while (l > first && !ran_together(run->launches->pdata[l - 1], parts->pdata[p]))
			l--;
		if (l > first)
			absorb(run->launches->pdata[l - 1], parts->pdata[p]);
		else
			g_ptr_array_add(run->launches, parts->pdata[p]);
	}
}

static bool is_of_job(const struct context *context, const struct launch *launch)
{
	const char *job = g_hash_table_lookup(context->facts, "job");
	const char *step = g_hash_table_lookup(context->facts, "step");

	if (job && (g_strcmp0(job, launch->job) != 0 ||
		    g_strcmp0(g_hash_table_lookup(context->facts, "requeue"),
			      first_fact(launch, "requeue")) != 0))
		return false;
	return !step || g_strcmp0(step, launch->step) == 0;
}

static bool attach(Run *run, struct context *context, bool at_any_time)
{
	bool attached = false;

	for (unsigned l = 0; l < run->launches->len && !(attached && at_any_time); l++) {
		struct launch *launch = run->launches->pdata[l];
		bool overlaps =
			context->start_ns <= launch->end_ns && context->end_ns >= launch->start_ns;

		if (!is_of_job(context, launch) || !(overlaps || at_any_time))
			continue;
		g_ptr_array_add(launch->contexts, context);
		attached = true;
	}
	return attached;
}

/* A node's samples that belong to no ranks are of a command that never used NCCL. */
static void attach_contexts(Run *run)
{
	g_autoptr(GPtrArray) parts = g_ptr_array_new();

	for (unsigned c = 0; c < run->contexts->len; c++) {
		struct context *context = run->contexts->pdata[c];
		struct launch *launch;

		if (attach(run, context, false) || !g_str_equal(context->kind, "node") ||
		    (g_hash_table_contains(context->facts, "step") && attach(run, context, true)))
			continue;
		launch = launch_new(run, context->facts, context->start_ns, context->end_ns);
		g_ptr_array_add(launch->contexts, context);
		g_ptr_array_add(parts, launch);
	}
	add_merged(run, parts);
}

static char *plain_id(const struct launch *launch)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(launch->start_ns / 1000000000);

	if (launch->job)
		return launch->step ? g_strconcat(launch->job, ".", launch->step, NULL)
				    : g_strdup(launch->job);
	return g_date_time_format(start, "%Y%m%d-%H%M%S");
}

/* The oldest keeps the plain id, so that a restart renames nothing. */
static void name_launches(GPtrArray *launches)
{
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned l = launches->len; l-- > 0;) {
		struct launch *launch = launches->pdata[l];
		g_autofree char *plain = plain_id(launch);

		launch->id = g_strdup(plain);
		for (unsigned count = 2; g_hash_table_contains(taken, launch->id); count++) {
			g_free(launch->id);
			launch->id = g_strdup_printf("%s-%u", plain, count);
		}
		g_hash_table_add(taken, launch->id);
	}
}

static bool number_launches(GPtrArray *launches, GError **error)
{
	uint64_t absentees = 0;

	for (unsigned l = 0; l < launches->len; l++) {
		struct launch *launch = launches->pdata[l];

		launch_number(launch);
		absentees += launch->absentees->len;
		if (absentees > MOST_ABSENTEES) {
			const struct rank *first = launch->ranks->pdata[0];

			return fail(error, "%s: more ranks without a trace than the limit of %d",
				    g_array_index(first->segments, struct segment, 0).path,
				    MOST_ABSENTEES);
		}
	}
	return true;
}

bool launches_assemble(Run *run, GPtrArray *ranks, GError **error)
{
	g_autoptr(GHashTable) seen_comms = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) parts = g_ptr_array_new();

	for (unsigned r = 0; r < ranks->len; r++)
		if (!((struct rank *)ranks->pdata[r])->launch)
			g_ptr_array_add(parts,
					launch_connected_to(run, ranks->pdata[r], seen_comms));
	add_merged(run, parts);
	attach_contexts(run);
	g_ptr_array_sort(run->launches, newest_first);
	name_launches(run->launches);
	return number_launches(run->launches, error);
}

uint64_t launch_dropped(const struct launch *launch)
{
	uint64_t dropped = 0;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		dropped += rank->last.dropped_operations + rank->last.dropped_events;
	}
	return dropped;
}

uint64_t launch_removed(const struct launch *launch)
{
	uint64_t removed = 0;

	for (unsigned r = 0; r < launch->ranks->len; r++)
		removed += ((const struct rank *)launch->ranks->pdata[r])->removed_operations;
	return removed;
}

bool launch_is_complete(const struct launch *launch)
{
	for (unsigned r = 0; r < launch->ranks->len; r++) {
		const struct rank *rank = launch->ranks->pdata[r];

		if (!rank_lists_everything(rank) || rank->last.ending == NT_STILL_RUNNING ||
		    rank->last.unfinished_operations || rank->open_operations->len)
			return false;
	}
	return launch->absentees->len == 0;
}
