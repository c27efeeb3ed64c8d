/* A ring of ranks that each wait for the next, and the one in it whose order is the odd one. */
#include "analyzer/diagnose/hang.h"
#include "analyzer/run/limits.h"

static struct waiter *waiter_of(const Waits *waits, const struct rank *rank)
{
	return &waits->waiters[rank->index];
}

static bool awaits_one_of(const Waits *waits, const struct blockage *blockage, const bool *set,
			  bool *marks)
{
	bool any = false;

	for (enum stance stance = ABSENT; stance <= NOT_STARTED && !blockage->is_explained;
	     stance++) {
		g_autoptr(GPtrArray) ranks = blockage_ranks(blockage, stance);

		for (unsigned r = 0; r < ranks->len; r++) {
			unsigned index = ((struct rank *)ranks->pdata[r])->index;

			any |= set[index];
			marks[index] |= set[index];
		}
	}
	return any;
}

/* Peels off the ranks that wait for none of the rest, or that none of the rest waits for. */
static GPtrArray *ranks_in_rings(const Waits *waits)
{
	unsigned count = waits->launch->ranks->len;
	g_autofree bool *left = g_new(bool, count);
	GPtrArray *ring = g_ptr_array_new();

	for (unsigned r = 0; r < count; r++)
		left[r] = waits->waiters[r].awaited_in && !waits->waiters[r].is_busy;
	for (bool changed = true; changed;) {
		g_autofree bool *awaited = g_new0(bool, count), *waiting = g_new0(bool, count);
		g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);

		for (unsigned r = 0; r < count; r++) {
			for (unsigned b = 0; left[r] && b < waits->waiters[r].blockages->len; b++) {
				void *blockage = waits->waiters[r].blockages->pdata[b];

				if (!g_hash_table_contains(verdicts, blockage))
					g_hash_table_insert(
						verdicts, blockage,
						GINT_TO_POINTER(awaits_one_of(waits, blockage, left,
									      awaited)));
				waiting[r] |= g_hash_table_lookup(verdicts, blockage) != NULL;
			}
		}
		changed = false;
		for (unsigned r = 0; r < count; r++) {
			changed |= left[r] && !(awaited[r] && waiting[r]);
			left[r] &= awaited[r] && waiting[r];
		}
	}
	for (unsigned r = 0; r < count; r++)
		if (left[r])
			g_ptr_array_add(ring, waits->launch->ranks->pdata[r]);
	return ring;
}

/* The swapped pair shows at its first operation, or at the one after. */
static enum novelty novelty_of(const struct waiter *waiter)
{
	enum novelty novelty = tail_novelty(waiter->tail, waiter->first);

	for (unsigned i = 0; i < MIN(waiter->tail->open->len, 3); i++)
		novelty = MAX(novelty,
			      tail_novelty(waiter->tail, &g_array_index(waiter->tail->open,
									struct operation, i)));
	return novelty;
}

static const struct rank *breaks_its_habit(const Waits *waits, GPtrArray *ring)
{
	const struct rank *most_novel = NULL;
	enum novelty highest = USUAL;

	for (unsigned r = 0; r < ring->len; r++) {
		enum novelty novelty = novelty_of(waiter_of(waits, ring->pdata[r]));

		if (novelty >= highest)
			most_novel = novelty > highest ? ring->pdata[r] : NULL;
		highest = MAX(highest, novelty);
	}
	return most_novel;
}

/* What the member issued just before the blockage, in terms that other members can share. */
static uint64_t lead_in(const Waits *waits, const struct blockage *blockage,
			const struct rank *rank)
{
	const struct tail *tail = waiter_of(waits, rank)->tail;
	const struct nt_operation *wanted = &blockage->operation.row;

	for (unsigned i = 0; i < tail->open->len; i++) {
		const struct operation *open = &g_array_index(tail->open, struct operation, i),
				       *before;

		if (open->comm != blockage->operation.comm || open->row.func != wanted->func ||
		    open->row.seq != wanted->seq)
			continue;
		before = tail_before(tail, open->row.id);
		return before ? (uint64_t)before->comm->size << 8 | before->row.func : 1;
	}
	return 0;
}

/* The one member that comes to the blockage in another way than all the others, who agree. */
static const struct rank *differs_from_its_peers(const Waits *waits,
						 const struct blockage *blockage)
{
	const struct comm *comm = blockage->operation.comm;
	const struct rank *examples[2] = { NULL };
	uint64_t ways[2] = { 0 };
	unsigned counts[2] = { 0 };

	for (int m = 0; m < comm->size && !nt_is_p2p(blockage->operation.row.func); m++) {
		uint64_t way = comm->members[m] ? lead_in(waits, blockage, comm->members[m]) : 0;
		int which = ways[0] && way != ways[0];

		if (!way)
			continue;
		if (which && ways[1] && way != ways[1])
			return NULL;
		ways[which] = way;
		examples[which] = comm->members[m];
		counts[which]++;
	}
	return MIN(counts[0], counts[1]) == 1 && MAX(counts[0], counts[1]) > 1
		       ? examples[counts[1] == 1]
		       : NULL;
}

static const struct rank *odd_one(const Waits *waits, GPtrArray *ring, const char **reason)
{
	const struct rank *odd = breaks_its_habit(waits, ring);

	*reason = "It had never issued them in that order before; the others kept to theirs.";
	for (unsigned r = 0; r < ring->len && !odd; r++) {
		odd = differs_from_its_peers(waits, waiter_of(waits, ring->pdata[r])->awaited_in);
		odd = odd && g_ptr_array_find(ring, odd, NULL) ? odd : NULL;
		*reason = "All the other members issued them in the other order.";
	}
	return odd;
}

unsigned find_deadlock(const Waits *waits, GPtrArray *findings)
{
	g_autoptr(GPtrArray) ring = ranks_in_rings(waits);
	const char *reason;

	if (!ring->len)
		return 0;

	const struct rank *odd = odd_one(waits, ring, &reason);
	const struct waiter *waiter = waiter_of(waits, odd ? odd : ring->pdata[0]);
	struct finding *finding =
		finding_add(findings, "deadlock", SEVERITY_CRITICAL, waits->launch, odd);
	g_autofree char *who = odd ? rank_words(odd, false) : describe_ranks(ring);
	struct operation awaited =
		operation_seen_by(&waiter->awaited_in->operation, waiter->tail->rank);
	g_autofree char *first = operation_words(waiter->first),
			*second = operation_words(&awaited);

	if (odd) {
		finding->summary = g_strdup_printf("%s issued %s before %s, and the others the "
						   "other way round, so they wait for each other.",
						   capitalised(who), first, second);
		finding_evidence(finding, "%s", reason);
	} else {
		finding_set_ranks(finding, ring);
		finding->summary =
			g_strdup_printf("%s wait for each other in a ring. Neither their past nor "
					"a majority tells whose order is wrong.",
					capitalised(who));
		finding_evidence(finding, "Rank %d waits in %s, and is awaited in %s.",
				 waiter->tail->rank->number, first, second);
	}
	finding_set_comm(finding, waiter->awaited_in->operation.comm);
	finding->since_ns = waits->hang_ns;
	cite_blockage(finding, waits, waiter->awaited_in);
	finding->next_step =
		g_strdup("This is a fault in the program, not in a machine. Make every rank issue "
			 "its calls on different communicators in one order.");
	return 1;
}
