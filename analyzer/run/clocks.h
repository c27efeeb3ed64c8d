/* Puts the hosts' clocks on one, by chaining the ties between pairs of them. Every process has the
 * same models. */
#ifndef ANALYZER_CLOCKS_H
#define ANALYZER_CLOCKS_H

#include "analyzer/run/sightings.h"

struct clocks *clocks_new(const struct launch *launch, const struct sightings *sightings);
void clocks_free(struct clocks *clocks);

/* Takes what sightings_fit() returned. */
void clocks_update(struct clocks *clocks, Parcel *ties, int64_t now_ns);

const struct clock_model *clocks_model(const struct clocks *clocks, const struct rank *rank);
void clocks_report(const struct clocks *clocks, struct clock_report *reports);

#endif
