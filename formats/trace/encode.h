/* Turns rows into one frame. Needs only libc and zstd. One thread per encoder. */
#ifndef NT_ENCODE_H
#define NT_ENCODE_H

#include "formats/trace/frame.h"
#include "formats/trace/schema.h"

struct nt_encoder;

/* NULL without memory. */
struct nt_encoder *nt_encoder_new(size_t max_rows);
void nt_encoder_free(struct nt_encoder *encoder);

/* Encodes frame->rows rows of frame->table, which lie `stride` bytes apart, and fills in the
 * frame's version and sizes. Returns the header and the block, borrowed until the next call, or
 * NULL without memory or past the format's limits. */
const uint8_t *nt_encode(struct nt_encoder *encoder, struct nt_frame *frame, const void *rows,
			 size_t stride);

#endif
