/* Finds the stretch of a noisy series over which it is lastingly above zero. */
#ifndef ANALYZER_SPELL_H
#define ANALYZER_SPELL_H

#include "analyzer/run/quantile.h"

#include <stdbool.h>

struct spell {
	unsigned first, end;
	double level; /* the median in it */
};

/* The standard deviation of the noise, from successive differences, so that neither a step in the
 * level nor a few spikes count. */
double noise_of(const double *values, unsigned count);

/* True if most of at least `fewest` successive values reach about `least`, beyond chance. */
bool spell_find(const double *values, unsigned count, double least, double noise, unsigned fewest,
		struct spell *spell);

/* The median of a part of the values. */
double spell_level(const double *values, const struct spell *spell);

/* For each of `count` values, the median of the others. */
void medians_of_others(const double *values, unsigned count, double *medians);

#endif
