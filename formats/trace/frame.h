/* The header before each block: a zstd skippable frame with a checksum of its own. */
#ifndef NT_FRAME_H
#define NT_FRAME_H

#include <stdbool.h>
#include <stdint.h>

enum {
	NT_FORMAT_VERSION = 1,
	NT_HEADER_SIZE = 48,
	NT_SIGNATURE_SIZE = 12,
	NT_MAX_BLOCK_SIZE = 16 << 20,
};

extern const uint8_t nt_signature[NT_SIGNATURE_SIZE];

struct nt_frame {
	uint8_t version;
	uint8_t table;
	uint16_t rows;
	uint32_t sequence; /* counts a file's frames from 0, so that a gap shows */
	uint32_t packed_size;
	uint32_t raw_size;
	int64_t floor_ns;   /* no row here or later in the file is older */
	int64_t ceiling_ns; /* no row here or earlier in the file is newer */
};

void nt_frame_pack(const struct nt_frame *frame, uint8_t *header);

/* False unless the signature and the checksum hold. */
bool nt_frame_unpack(const uint8_t *header, struct nt_frame *frame);

#endif
