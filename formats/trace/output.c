#include "formats/trace/output.h"

#include "formats/trace/encode.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK_ROWS = 8192 };

struct nt_output {
	int fd;
	struct nt_encoder *encoder;
	struct nt_frame frame;
};

struct nt_output *nt_output_new(int fd)
{
	struct nt_output *output = calloc(1, sizeof(*output));

	if (!output)
		return NULL;
	output->fd = fd;
	output->encoder = nt_encoder_new(BLOCK_ROWS);
	if (output->encoder)
		return output;
	free(output);
	return NULL;
}

void nt_output_free(struct nt_output *output)
{
	if (output)
		nt_encoder_free(output->encoder);
	free(output);
}

static int write_all(int fd, const uint8_t *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);

		if (written < 0 && errno != EINTR)
			return -errno;
		if (written > 0) {
			bytes += written;
			size -= written;
		}
	}
	return 0;
}

int nt_output_write(struct nt_output *output, enum nt_table_id table, const void *rows,
		    size_t count, int64_t floor_ns, int64_t newest_ns)
{
	struct nt_frame *frame = &output->frame;
	size_t row_size = nt_table(table)->row_size;
	int error = 0;

	frame->table = table;
	frame->floor_ns = floor_ns > frame->floor_ns ? floor_ns : frame->floor_ns;
	frame->ceiling_ns = newest_ns > frame->ceiling_ns ? newest_ns : frame->ceiling_ns;
	for (size_t done = 0; done < count && !error; done += frame->rows, frame->sequence++) {
		const uint8_t *bytes;

		frame->rows = count - done < BLOCK_ROWS ? count - done : BLOCK_ROWS;
		bytes = nt_encode(output->encoder, frame, (const char *)rows + done * row_size,
				  row_size);
		error = bytes ? write_all(output->fd, bytes, NT_HEADER_SIZE + frame->packed_size)
			      : -EFBIG;
	}
	return error;
}
