#include "analyzer/diagnose/spell.h"

#include <glib.h>
#include <math.h>

/* Thousands of ranks are each searched over every stretch, so chance gets many tries. */
#define BEYOND_CHANCE 6.0

double noise_of(const double *values, unsigned count)
{
	if (count < 2)
		return 0;

	g_autofree double *steps = g_new(double, count);

	for (unsigned i = 1; i < count; i++)
		steps[i - 1] = fabs(values[i] - values[i - 1]);
	return 1.05 * quantile(steps, count - 1, 0.5);
}

static double spell_quantile(const double *values, const struct spell *spell, double fraction)
{
	g_autofree double *copy =
		g_memdup2(values + spell->first, (spell->end - spell->first) * sizeof(*values));

	return quantile(copy, spell->end - spell->first, fraction);
}

double spell_level(const double *values, const struct spell *spell)
{
	return spell_quantile(values, spell, 0.5);
}

/* The stretch with the greatest sum over `bar`. Capping each value keeps a spike from carrying it.
 */
static struct spell best_stretch(const double *values, unsigned count, double bar, double cap)
{
	struct spell best = { 0 };
	double sum = 0, best_sum = 0;

	for (unsigned i = 0, first = 0; i < count; i++) {
		if (sum <= 0) {
			sum = 0;
			first = i;
		}
		sum += CLAMP(values[i] - bar, -cap, cap);
		if (sum > best_sum)
			best = (struct spell){ first, i + 1 };
		best_sum = MAX(best_sum, sum);
	}
	return best;
}

bool spell_find(const double *values, unsigned count, double least, double noise, unsigned fewest,
		struct spell *spell)
{
	*spell = best_stretch(values, count, least / 2, least / 2 + 2 * noise);
	if (spell->end - spell->first < fewest)
		return false;
	/* Half its own level marks its edges better than half the least one does. */
	spell->level = spell_level(values, spell);
	if (spell->level > least)
		*spell = best_stretch(values, count, spell->level / 2, spell->level / 2 + noise);
	if (spell->end - spell->first < fewest)
		return false;
	spell->level = spell_level(values, spell);
	return spell->level >= least && spell_quantile(values, spell, 0.3) + noise >= least / 2 &&
	       spell->level * sqrt(spell->end - spell->first) >= BEYOND_CHANCE * noise;
}

void medians_of_others(const double *values, unsigned count, double *medians)
{
	g_autofree double *sorted = g_memdup2(values, count * sizeof(*values));
	unsigned low = (count - 2) / 2, high = (count - 1) / 2;

	sort_ascending(sorted, count);
	for (unsigned i = 0; i < count; i++)
		medians[i] = (sorted[low + (values[i] <= sorted[low])] +
			      sorted[high + (values[i] <= sorted[high])]) /
			     2;
}
