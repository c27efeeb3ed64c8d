#include "formats/trace/frame.h"

#include <string.h>

enum { CHECKED_SIZE = NT_HEADER_SIZE - 4 };

const uint8_t nt_signature[NT_SIGNATURE_SIZE] = { 0x5e, 0x2a, 0x4d, 0x18, NT_HEADER_SIZE - 8,
						  0,	0,    0,    'N',  'C',
						  'T',	'R' };

static void put(uint8_t *at, int size, uint64_t value)
{
	for (int i = 0; i < size; i++)
		at[i] = value >> 8 * i;
}

static uint64_t get(const uint8_t *at, int size)
{
	uint64_t value = 0;

	for (int i = 0; i < size; i++)
		value |= (uint64_t)at[i] << 8 * i;
	return value;
}

/* FNV-1a: any one changed byte changes it, and the plugin may link no checksum library. */
static uint32_t checksum(const uint8_t *header)
{
	uint32_t hash = 2166136261u;

	for (int i = 0; i < CHECKED_SIZE; i++)
		hash = (hash ^ header[i]) * 16777619u;
	return hash;
}

void nt_frame_pack(const struct nt_frame *frame, uint8_t *header)
{
	memcpy(header, nt_signature, NT_SIGNATURE_SIZE);
	header[12] = frame->version;
	header[13] = frame->table;
	put(header + 14, 2, frame->rows);
	put(header + 16, 4, frame->sequence);
	put(header + 20, 4, frame->packed_size);
	put(header + 24, 4, frame->raw_size);
	put(header + 28, 8, frame->floor_ns);
	put(header + 36, 8, frame->ceiling_ns);
	put(header + CHECKED_SIZE, 4, checksum(header));
}

bool nt_frame_unpack(const uint8_t *header, struct nt_frame *frame)
{
	if (memcmp(header, nt_signature, NT_SIGNATURE_SIZE) != 0 ||
	    get(header + CHECKED_SIZE, 4) != checksum(header))
		return false;
	*frame = (struct nt_frame){
		.version = header[12],
		.table = header[13],
		.rows = get(header + 14, 2),
		.sequence = get(header + 16, 4),
		.packed_size = get(header + 20, 4),
		.raw_size = get(header + 24, 4),
		.floor_ns = get(header + 28, 8),
		.ceiling_ns = get(header + 36, 8),
	};
	return true;
}
