/* Writes a trace file frame by frame, for programs that may wait for the disk. */
#ifndef NT_OUTPUT_H
#define NT_OUTPUT_H

#include "formats/trace/schema.h"

struct nt_output;

/* Borrows `fd`, which is at the start of a new file. NULL without memory. */
struct nt_output *nt_output_new(int fd);
void nt_output_free(struct nt_output *output);

/* Writes any number of the table's structs. No row given now or later is older than `floor_ns`,
 * and none so far is newer than `newest_ns`; both are 0 for rows without a time. Facts come first.
 * Returns 0 or -errno. */
int nt_output_write(struct nt_output *output, enum nt_table_id table, const void *rows,
		    size_t count, int64_t floor_ns, int64_t newest_ns);

#endif
