#include "analyzer/diagnose/stages.h"

#include "analyzer/run/limits.h"

static bool binds_a_stage(const struct share *share, const unsigned *roles)
{
	return share && share->timed >= FEWEST_PERIODS && has_one_role(share->comm, roles);
}

/* A stage is the ranks that collectives among like ranks connect: all its replicas and shards. */
static GPtrArray *stage_from(const Timelines *timelines, const unsigned *roles, unsigned first,
			     bool *placed, bool *comm_seen)
{
	GPtrArray *stage = g_ptr_array_new();

	g_ptr_array_add(stage, timelines->launch->ranks->pdata[first]);
	placed[first] = true;
	for (unsigned i = 0; i < stage->len; i++) {
		const struct timeline *timeline =
			&timelines->ranks[((struct rank *)stage->pdata[i])->index];

		for (unsigned c = 0; c < timeline->rank->memberships->len; c++) {
			const struct comm *comm =
				timeline->shares[c] ? timeline->shares[c]->comm : NULL;

			if (!comm || comm_seen[comm->index])
				continue;
			comm_seen[comm->index] = true;
			for (int m = 0;
			     m < comm->size && (m || binds_a_stage(timeline->shares[c], roles));
			     m++) {
				if (!comm->members[m] || placed[comm->members[m]->index])
					continue;
				placed[comm->members[m]->index] = true;
				g_ptr_array_add(stage, comm->members[m]);
			}
		}
	}
	return stage;
}

static double stage_own_share(const Periods *periods, GPtrArray *stage, unsigned period)
{
	unsigned asked = MIN(stage->len, 15);
	double shares[15];

	for (unsigned i = 0; i < asked; i++)
		shares[i] = own_share(
			periods,
			&periods->timelines->ranks
				 [((struct rank *)stage->pdata[i * stage->len / asked])->index],
			period);
	return quantile(shares, asked, 0.5);
}

static bool has_a_laggard(GPtrArray *stage, GArray *laggards)
{
	for (unsigned i = 0; i < laggards->len; i++)
		if (g_ptr_array_find(stage, g_array_index(laggards, struct laggard, i).rank, NULL))
			return true;
	return false;
}

static bool began_later(const struct laggard *slow)
{
	return !lags_from_the_start(slow);
}

/* A pipeline's first and last stages differ by design. */
static bool is_among_likes(GPtrArray *stages, const unsigned *roles, GPtrArray *stage)
{
	unsigned likes = 0;

	for (unsigned s = 0; s < stages->len; s++)
		likes += roles[((struct rank *)((GPtrArray *)stages->pdata[s])->pdata[0])->index] ==
			 roles[((struct rank *)stage->pdata[0])->index];
	return likes > 1;
}

static void report(const Periods *periods, GPtrArray *stage, bool among_likes,
		   const struct laggard *slow, GArray *laggards, GPtrArray *findings)
{

	struct finding *finding;

	if (stage->len <= 2 && has_a_laggard(stage, laggards))
		return;
	if ((began_later(slow) && ranks_share_a_host(stage)) || (stage->len == 1 && among_likes)) {
		for (unsigned r = 0; r < stage->len; r++) {
			g_array_append_vals(laggards, slow, 1);
			g_array_index(laggards, struct laggard, laggards->len - 1).rank =
				stage->pdata[r];
		}
		return;
	}

	g_autofree char *who = describe_ranks(stage);

	finding =
		finding_add(findings, "imbalance", SEVERITY_INFO, periods->timelines->launch, NULL);
	finding_set_ranks(finding, stage);
	finding->summary = g_strdup_printf(
		"The pipeline stage of %s has more to do than the others: %.0f%% of each step.",
		who, 100 * slow->spell.level);
	finding_evidence(finding, ranks_share_a_host(stage)
					  ? "It has no replica on another host, so a slow machine "
					    "would look the same."
					  : "All its ranks, on several hosts, are alike in this, "
					    "so no machine is at fault.");
	finding->next_step = g_strdup("Move layers from this stage to the others.");
}

static void compare(const Periods *periods, GPtrArray *stages, const unsigned *roles,
		    struct spell seen, GArray *laggards, GPtrArray *findings)
{
	size_t count = seen.end - seen.first;
	g_autofree double *excess = g_new0(double, count * stages->len);
	g_autofree double *shares = g_new0(double, 2 * stages->len);
	struct laggard slowest = { .seen = seen };
	GPtrArray *slowest_stage = NULL;

	for (size_t p = 0; p < count; p++) {
		for (unsigned s = 0; s < stages->len; s++)
			shares[s] = stage_own_share(periods, stages->pdata[s], seen.first + p);
		medians_of_others(shares, stages->len, shares + stages->len);
		for (unsigned s = 0; s < stages->len; s++)
			excess[s * count + p] = shares[s] - shares[stages->len + s];
	}
	for (unsigned s = 0; s < stages->len; s++) {
		const double *own = excess + s * count;
		struct laggard slow = { .seen = seen };

		if (!spell_find(own, count, LEAST_SHARE, noise_of(own, count), FEWEST_PERIODS,
				&slow.spell))
			continue;
		slow.spell.first += seen.first;
		slow.spell.end += seen.first;
		slow.lost_ns = slow.spell.level * periods_length_ns(periods, &slow.spell);
		if (began_later(&slow) && slow.spell.level > 2 * LEAST_SHARE) {
			report(periods, stages->pdata[s], false, &slow, laggards, findings);
		} else if (!began_later(&slow) && slow.spell.level > slowest.spell.level) {
			slowest = slow;
			slowest_stage = stages->pdata[s];
		}
	}
	if (slowest_stage)
		report(periods, slowest_stage, is_among_likes(stages, roles, slowest_stage),
		       &slowest, laggards, findings);
}

/* Where messages flow only one way, as in serving, a stage may idle outside NCCL. */
static bool sends_and_receives(unsigned role)
{
	return role & (1 << SENDS_UP | 1 << SENDS_DOWN) &&
	       role & (1 << RECEIVES_FROM_ABOVE | 1 << RECEIVES_FROM_BELOW);
}

void compare_stages(const Periods *periods, const unsigned *roles, GArray *laggards,
		    GPtrArray *findings)
{
	const Timelines *timelines = periods->timelines;
	g_autoptr(GPtrArray) stages =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autofree bool *placed = g_new0(bool, timelines->launch->ranks->len),
			*comm_seen = g_new0(bool, timelines->launch->comms->len + 1);
	int64_t from_ns = 0, to_ns = INT64_MAX;
	struct spell seen;

	for (unsigned r = 0; r < timelines->launch->ranks->len; r++) {
		const struct timeline *timeline = &timelines->ranks[r];

		if (roles[r] && !sends_and_receives(roles[r]))
			return;
		if (!roles[r] || !timeline->last_ns || !has_all_its_times(timeline->rank))
			continue;
		from_ns = MAX(from_ns, timeline->first_ns);
		to_ns = MIN(to_ns, timeline->last_ns);
		if (!placed[r])
			g_ptr_array_add(stages, stage_from(timelines, roles, r, placed, comm_seen));
	}
	seen = periods_within(periods, from_ns, to_ns);
	if (stages->len > 1 && seen.end - seen.first >= FEWEST_PERIODS)
		compare(periods, stages, roles, seen, laggards, findings);
}
