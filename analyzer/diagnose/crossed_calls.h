/* Members that called different functions never meet, so only their tails show it. */
#ifndef ANALYZER_CROSSED_CALLS_H
#define ANALYZER_CROSSED_CALLS_H

#include "analyzer/diagnose/ballot.h"

/* Fills the ballot if two members each went on to a function that the other had not called. One
 * that is merely behind has passed over nothing. */
bool find_crossed_calls(const struct tail *tails, struct ballot *ballot);

#endif
