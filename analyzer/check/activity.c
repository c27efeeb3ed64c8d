#include "analyzer/check/activity.h"

#include "analyzer/text/units.h"

enum { MAX_GROUPS = 8, MAX_RANGES = 8 };

static void count_operations(void *data, const struct op_batch *batch)
{
	Activity *activity = data;
	g_autofree uint64_t *uses = g_new0(uint64_t, batch->shape_count);

	for (size_t i = 0; i < batch->count; i++)
		uses[batch->shape[i]]++;
	for (size_t i = 0; i < batch->shape_count; i++) {
		const struct op_shape *shape = &batch->shapes[i];

		(shape->counted ? activity->operations
				: activity->unfinished)[batch->rank->index] += uses[i];
		if (uses[i] && shape->counted)
			activity->comm_worked[shape->comm->index] = true;
	}
}

static void carry_counts(Parcel *parcel, void *data, const struct rank *rank)
{
	Activity *activity = data;

	CARRY(parcel, activity->operations[rank->index]);
	CARRY(parcel, activity->unfinished[rank->index]);
	for (unsigned i = 0; i < rank->memberships->len; i++) {
		const struct membership *own = rank_membership(rank, i);
		bool worked = own && activity->comm_worked[own->comm->index];

		CARRY(parcel, worked);
		if (own && worked)
			activity->comm_worked[own->comm->index] = true;
	}
}

static struct visitor activity_begin(const struct launch *launch);
const struct visitor_kind activity_kind = { activity_begin, (GDestroyNotify)activity_free,
					    carry_counts };

static struct visitor activity_begin(const struct launch *launch)
{
	Activity *activity = g_new0(Activity, 1);

	activity->launch = launch;
	activity->operations = g_new0(uint64_t, launch->ranks->len);
	activity->unfinished = g_new0(uint64_t, launch->ranks->len);
	activity->comm_worked = g_new0(atomic_bool, launch->comms->len);
	return (struct visitor){ activity, .operations = count_operations, .kind = &activity_kind };
}

Activity *activity_of(struct launch *launch, const struct sweep_range *range, GError **error)
{
	struct visitor visitor = activity_begin(launch);
	g_autoptr(Activity) activity = visitor.data;
	g_autofree unsigned *on_host = g_new0(unsigned, launch->hosts);
	g_autofree unsigned *on_gpu = g_new0(unsigned, launch->gpus);

	activity->from_ns = range->from_ns;
	if (!sweep(launch, range, &visitor, 1, NULL, error))
		return NULL;
	for (unsigned i = 0; i < launch->ranks->len; i++) {
		const struct rank *rank = launch->ranks->pdata[i];

		if (!activity->operations[i])
			continue;
		activity->hosts += !on_host[rank->host_index]++;
		activity->gpus += !on_gpu[rank->gpu_index]++;
	}
	for (unsigned i = 0; i < launch->comms->len; i++)
		activity->communicators += activity->comm_worked[i];
	return g_steal_pointer(&activity);
}

void activity_free(Activity *activity)
{
	g_free(activity->operations);
	g_free(activity->unfinished);
	g_free((void *)activity->comm_worked);
	g_free(activity);
}

/* Rank numbers by host; "" stands for a host that is not known. */
static GTree *roll_new(void)
{
	return g_tree_new_full((GCompareDataFunc)(void (*)(void))strverscmp, NULL, NULL,
			       (GDestroyNotify)g_array_unref);
}

static void roll_add(GTree *roll, const char *host, int number)
{
	GArray *numbers = g_tree_lookup(roll, host);

	if (!numbers) {
		numbers = g_array_new(FALSE, FALSE, sizeof(int));
		g_tree_insert(roll, (char *)host, numbers);
	}
	g_array_append_val(numbers, number);
}

static void begin_clause(GString *text)
{
	if (text->len)
		g_string_append(text, "; ");
}

/* "rank 13 (node01), ranks 16-23 (node02) left no trace" */
static void append_roll(GString *text, GTree *roll, const char *what)
{
	unsigned groups = 0, unnamed = 0;

	for (GTreeNode *node = g_tree_node_first(roll); node; node = g_tree_node_next(node)) {
		const char *host = g_tree_node_key(node);
		GArray *numbers = g_tree_node_value(node);
		g_autofree char *ranges = text_ranges(numbers, MAX_RANGES);

		if (groups == MAX_GROUPS) {
			unnamed += numbers->len;
			continue;
		}
		if (groups++)
			g_string_append(text, ", ");
		else
			begin_clause(text);
		g_string_append_printf(text, "rank%s %s (%s)", text_plural(numbers->len), ranges,
				       *host ? host : "host not known");
	}
	if (unnamed)
		g_string_append_printf(text, " and %u more", unnamed);
	if (groups)
		g_string_append_printf(text, " %s", what);
}

enum conduct { WORKED, NEVER_FINISHED, DID_NOTHING };

static void append_ranks(GString *text, const Activity *activity, enum conduct conduct,
			 const char *what)
{
	g_autoptr(GTree) roll = roll_new();

	for (unsigned i = 0; i < activity->launch->ranks->len; i++) {
		const struct rank *rank = activity->launch->ranks->pdata[i];
		enum conduct idle = activity->unfinished[i] ? NEVER_FINISHED : DID_NOTHING;

		if (conduct == (activity->operations[i] ? WORKED : idle))
			roll_add(roll, rank->host, rank->number);
	}
	append_roll(text, roll, what);
}

char *activity_name_working(const Activity *activity)
{
	GString *text = g_string_new(NULL);

	append_ranks(text, activity, WORKED, "did work");
	return g_string_free(text, FALSE);
}

char *activity_name_absent(const Activity *activity)
{
	const GArray *absentees = activity->launch->absentees;
	g_autoptr(GTree) roll = roll_new();
	GString *text = g_string_new(NULL);
	unsigned nameless = 0;

	for (unsigned i = 0; i < absentees->len; i++) {
		const struct absentee *absentee = &g_array_index(absentees, struct absentee, i);

		if (absentee->number >= 0) {
			roll_add(roll, absentee->host ? absentee->host : "", absentee->number);
		} else if (absentee->comm && nameless++ < MAX_GROUPS) {
			begin_clause(text);
			g_string_append_printf(text, "member %d of communicator %s left no trace",
					       absentee->comm_rank,
					       text_comm(absentee->comm->id).text);
		}
	}
	append_roll(text, roll, "left no trace");
	return g_string_free(text, FALSE);
}

char *activity_name_silent(const Activity *activity)
{
	g_autofree char *absent = activity_name_absent(activity);
	GString *text = g_string_new(absent);

	append_ranks(text, activity, DID_NOTHING, "did no work");
	append_ranks(text, activity, NEVER_FINISHED, "finished no operation");
	return g_string_free(text, FALSE);
}

char *name_hosts(const GPtrArray *hosts)
{
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < MIN(hosts->len, MAX_GROUPS); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)hosts->pdata[i]);
	if (hosts->len > MAX_GROUPS)
		g_string_append_printf(text, " and %u more", hosts->len - MAX_GROUPS);
	return g_string_free(text, FALSE);
}
