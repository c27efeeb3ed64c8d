/* The event mask, and the guards that take kernel events out of it before they harm the job. */
#ifndef REC_LEVEL_H
#define REC_LEVEL_H

#include "recorder/plugin/settings.h"

void level_start(enum level requested, int interface, int nccl_version);

/* For each init, one at a time. `first` if no other communicator lives. */
void level_admit(int *mask, bool first, int local_ranks);

enum level level_now(void);
bool level_has_kernels(void);

/* Why the level is below the one asked for, or NULL. */
const char *level_fallback(void);

void level_saw_capture(void);
void level_saw_launched_broadcast(void);

/* Whether a group of broadcasts from several roots breaks this NCCL's kernel events. */
bool level_fears_broadcasts(void);
void level_saw_grouped_broadcasts(uint32_t group);

/* Once a group has begun, the only moment at which the mask may safely lose kernel events. */
void level_group_ends(uint32_t group);

#endif
