/* Picks operations that two clocks both saw, and fits the tie between each such pair of clocks.
 *
 * All members of an AllReduce, AllGather or ReduceScatter end at about the same time, the more so
 * the smaller it is, and none ends before another has started. So the differences of their ends
 * estimate the offset between two clocks, and starts against ends bound it. Messages give only the
 * bound, and are used where there is nothing better. */
#ifndef ANALYZER_SIGHTINGS_H
#define ANALYZER_SIGHTINGS_H

#include "analyzer/run/clock_pair.h"
#include "analyzer/run/division.h"
#include "analyzer/run/workers.h"

/* How long a sample waits for its counterpart. */
#define SAMPLE_PATIENCE_NS (6 * SECOND_NS)

struct sightings *sightings_new(const Division *division);
void sightings_free(struct sightings *sightings);

/* Whether the member speaks for its clock in a communicator that has several clocks. */
bool sightings_speaker(const struct sightings *sightings, const struct comm *comm, int member);

/* Picks a few rows of a batch that is not yet aligned. One thread a rank. */
void sightings_sample(struct sightings *sightings, const struct batch *batch);

/* Returns the struct ties that the new samples of all processes have changed. */
Parcel sightings_fit(struct sightings *sightings, Workers *workers, int64_t now_ns);

#endif
