#ifndef SIM_OPTIONS_H
#define SIM_OPTIONS_H

#include "samples/sim/job.h"

/* Ends the program on --help or a mistake. */
void options_read(struct job *job, int argc, char **argv);

#endif
