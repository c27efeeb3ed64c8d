#ifndef SAMPLER_MACHINE_H
#define SAMPLER_MACHINE_H

#include "recorder/sampler/recording.h"

/* Stores the machine's specification, but for its GPUs. */
void machine_describe(Recording *recording, const char *root);

#endif
