/* Stands in for libcurl's transfers, librdkafka's client and sleep, so that no address in an input
 * is ever reached and no retry takes time. */
#ifndef TESTS_FUZZ_SERVER_H
#define TESTS_FUZZ_SERVER_H

#include "tests/fuzz/fuzz.h"

/* A part named "200 /api/search" answers a request whose address holds that text. Several that fit
 * answer in turn, and the last one goes on doing so. */
void server_answer_with(GArray *parts);

#endif
