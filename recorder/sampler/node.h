/* A node's own counters: those of five LDMS samplers, under their names, and InfiniBand's. */
#ifndef SAMPLER_NODE_H
#define SAMPLER_NODE_H

#include "recorder/sampler/recording.h"

/* What cannot be read is left out. */
void node_sample(struct batch *batch, const char *root);

#endif
