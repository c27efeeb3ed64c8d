/* The machine as the plugin sees it: this program's own clock_gettime and gethostname. */
#ifndef SAMPLES_MACHINE_H
#define SAMPLES_MACHINE_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { US = 1000, MS = 1000 * US, SECOND = 1000 * MS };

void machine_set_name(const char *name);
/* From here on CLOCK_MONOTONIC is what machine_set_time says, and Unix time that plus the offset.
 */
void machine_simulate_time(int64_t wall_offset_ns);
/* Sets the calling thread's time. The plugin's own threads see the latest of all. */
void machine_set_time(int64_t ns);
int64_t machine_time(void);
/* The plugin's own threads see no time later than this. */
void machine_hold_background(int64_t ns);
/* How often they have looked. */
uint64_t machine_background_readings(void);

int64_t real_time(clockid_t clock);
void real_sleep(int64_t ns);

#endif
