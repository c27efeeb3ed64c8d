#include "recorder/writer/lane.h"

#include "formats/trace/encode.h"
#include "recorder/plugin/clock.h"
#include "recorder/plugin/level.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/identity.h"
#include "recorder/writer/pending.h"
#include "recorder/writer/stamps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
	BLOCK_ROWS = 4096,
	SEGMENTS = 8,
	GENEROUS_ROW_SIZE = 32, /* compressed; keeps a block within a small segment */
	CHUNK_SIZE = 128 << 10,
	IDENTITY_EVERY = 256 << 10, /* a reader looks no further back from the end than this */
	OPEN_BLOCKS = 2,
};

static const struct process *process;
static struct nt_encoder *encoder;
static struct lane *lanes;
static uint64_t segment_limit;
static size_t block_rows;

bool lanes_start(const struct process *started)
{
	struct rlimit file_size;

	process = started;
	lanes = NULL;
	segment_limit = process->settings.max_size / SEGMENTS;
	if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur / 2 < segment_limit)
		segment_limit = file_size.rlim_cur / 2;
	block_rows = most(least(segment_limit / GENEROUS_ROW_SIZE, BLOCK_ROWS), 16);
	/* After a fork, the parent's may have been caught in the middle of a frame. */
	encoder = nt_encoder_new(BLOCK_ROWS);
	return encoder;
}

struct lane *lanes_first(void)
{
	return lanes;
}

struct lane *lane_new(const struct gpu *gpu, int64_t start_ns)
{
	struct lane *lane = calloc(1, sizeof(*lane)), **end = &lanes;

	if (!lane)
		return NULL;
	lane->process = process;
	lane->gpu = *gpu;
	lane->start_ns = lane->handled_ns = lane->ceiling_ns = start_ns;
	lane->last_pending = &lane->first_pending;
	lane->file.fd = -1;
	identity_name(lane);
	while (*end)
		end = &(*end)->next;
	return *end = lane;
}

bool lane_is_active(const struct lane *lane)
{
	return lane->counts.ending == NT_STILL_RUNNING || lane->live_comms ||
	       lane->identity_changed;
}

static void submit(struct lane *lane, bool final)
{
	if (!lane->chunk)
		return;
	lane->chunk->final = final;
	spool_submit(lane->chunk);
	lane->chunk = NULL;
}

static bool append(struct lane *lane, const uint8_t *bytes, size_t size)
{
	size_t used = lane->chunk ? lane->chunk->size : 0;
	struct chunk *chunk = realloc(lane->chunk, sizeof(*chunk) + used + size);

	if (!chunk)
		return false;
	if (!used)
		*chunk = (struct chunk){ .file = &lane->file, .segment = lane->segment };
	memcpy(chunk->bytes + used, bytes, size);
	chunk->size += size;
	lane->chunk = chunk;
	lane->segment_size += size;
	return true;
}

static int64_t floor_ns(const struct lane *lane)
{
	int64_t floor = lane->handled_ns;

	if (lane->first_pending)
		floor = least(floor, lane->first_pending->row.issue_ns);
	for (unsigned table = 0; table < NT_TABLE_END; table++)
		if (lane->sheets[table].count)
			floor = least(floor, lane->sheets[table].oldest_ns);
	return floor;
}

static void write_frame(struct lane *lane, enum nt_table_id table, const void *rows, size_t count,
			size_t stride)
{
	struct nt_frame frame = {
		.table = table,
		.rows = count,
		.sequence = lane->sequence++,
		.floor_ns = floor_ns(lane),
		.ceiling_ns = lane->ceiling_ns,
	};
	const uint8_t *bytes = nt_encode(encoder, &frame, rows, stride);
	uint64_t operations = table == NT_OPERATIONS ? count : 0;
	uint64_t events =
		table == NT_TRANSFERS || table == NT_MESSAGES || table == NT_EVENTS ? count : 0;

	if (bytes && append(lane, bytes, NT_HEADER_SIZE + frame.packed_size)) {
		lane->counts.operations += operations;
		lane->chunk->operations += operations;
		lane->chunk->events += events;
	} else {
		lane->counts.dropped_operations += operations;
		lane->counts.dropped_events += events;
	}
}

static void write_identity(struct lane *lane)
{
	static struct fact_list facts;

	lane->identity_changed = false;
	lane->fallback_at_identity = level_fallback();
	lane->lost_at_identity = ACQUIRE(lane->file.lost_chunks);
	identity_facts(lane, &facts);
	write_frame(lane, NT_FACTS, facts.rows, facts.count, sizeof(*facts.rows));
	for (size_t done = 0; done < lane->comm_count; done += BLOCK_ROWS)
		write_frame(lane, NT_COMMUNICATORS, lane->comms + done,
			    least(lane->comm_count - done, BLOCK_ROWS), sizeof(*lane->comms));
	lane->size_at_identity = lane->segment_size;
}

/* Comes before any rows, so that every segment can be read alone. */
static void prepare_segment(struct lane *lane)
{
	if (lane->segment_size >= segment_limit) {
		submit(lane, false);
		lane->segment++;
		lane->operations_before_segment =
			lane->counts.operations - ACQUIRE(lane->file.lost_operations);
		lane->segment_size = lane->sequence = 0;
	}
	if (lane->chunk && lane->chunk->size >= CHUNK_SIZE)
		submit(lane, false);
	if (lane->sequence == 0 || lane->identity_changed ||
	    lane->fallback_at_identity != level_fallback() ||
	    lane->segment_size - lane->size_at_identity > IDENTITY_EVERY ||
	    lane->lost_at_identity != ACQUIRE(lane->file.lost_chunks)) {
		/* Twice when it is news: without it, nothing else in the file could be read. */
		if (lane->sequence == 0 || lane->identity_changed)
			write_identity(lane);
		write_identity(lane);
	}
}

static bool is_open_table(enum nt_table_id table)
{
	return table == NT_OPEN_OPERATIONS || table == NT_OPEN_TRANSFERS ||
	       table == NT_OPEN_MESSAGES;
}

static bool holds_operations(enum nt_table_id table)
{
	return table == NT_OPERATIONS || table == NT_OPEN_OPERATIONS;
}

static void seal(struct lane *lane, enum nt_table_id table)
{
	struct sheet *sheet = &lane->sheets[table];

	if (!sheet->count)
		return;
	if (table == NT_EVENTS && spool_is_crowded()) {
		lane->counts.dropped_events += sheet->count;
		sheet_clear(sheet, block_rows);
		return;
	}
	if (holds_operations(table))
		stamps_to_host(lane, sheet);
	/* What is in flight stays in one piece with its heartbeat, and counts as of its time. */
	if (!is_open_table(table)) {
		prepare_segment(lane);
		lane->ceiling_ns = most(lane->ceiling_ns, sheet->newest_ns);
	}
	write_frame(lane, table, sheet->rows, sheet->count, sheet->stride);
	sheet_clear(sheet, block_rows);
}

static struct sheet *sheet_with_room(struct lane *lane, enum nt_table_id table, int64_t time_ns)
{
	struct sheet *sheet = &lane->sheets[table];
	/* Readers take a block as one moment, so a long flush interval or a gap starts a new one.
	 */
	int64_t span = 2 * SECOND;

	if (sheet->count == block_rows ||
	    (sheet->count && !is_open_table(table) && time_ns > sheet->newest_ns &&
	     time_ns - sheet->oldest_ns > span))
		seal(lane, table);
	return sheet;
}

static void *note_row(struct lane *lane, enum nt_table_id table, int64_t time_ns, void *row)
{
	if (row)
		sheet_note_time(&lane->sheets[table], time_ns);
	else if (table == NT_OPERATIONS)
		lane->counts.dropped_operations++;
	else
		lane->counts.dropped_events++;
	return row;
}

static uint32_t *open_count(struct lane *lane, enum nt_table_id table)
{
	if (table == NT_OPEN_OPERATIONS)
		return &lane->counts.open_operations;
	return table == NT_OPEN_TRANSFERS ? &lane->counts.open_transfers
					  : &lane->counts.open_messages;
}

void *lane_row(struct lane *lane, enum nt_table_id table, int64_t time_ns)
{
	size_t stride = holds_operations(table) ? sizeof(struct staged_operation)
						: nt_table(table)->row_size;

	/* Under a small cap only the oldest are listed. The heartbeat counts them all. */
	if (is_open_table(table) && ++*open_count(lane, table) > OPEN_BLOCKS * block_rows &&
	    block_rows < BLOCK_ROWS)
		return NULL;
	return note_row(lane, table, time_ns,
			sheet_append(sheet_with_room(lane, table, time_ns), stride, block_rows));
}

void *lane_total(struct lane *lane, enum nt_table_id table, int64_t time_ns, uint64_t hash,
		 const void *key, bool (*same)(const void *row, const void *key))
{
	struct sheet *sheet = sheet_with_room(lane, table, time_ns);

	return note_row(lane, table, time_ns,
			sheet_find(sheet, nt_table(table)->row_size, block_rows, hash, key, same));
}

void lane_seal_all(struct lane *lane)
{
	for (unsigned table = 0; table < NT_TABLE_END; table++)
		seal(lane, table);
	prepare_segment(lane);
	lane->counts.open_operations = lane->counts.open_transfers = lane->counts.open_messages = 0;
}

static void write_heartbeat(struct lane *lane)
{
	struct nt_heartbeat row = lane->counts;
	uint64_t lost_operations;

	lane->lost_at_heartbeat = ACQUIRE(lane->file.lost_chunks);
	lost_operations = ACQUIRE(lane->file.lost_operations);
	row.operations -= lost_operations;
	row.dropped_operations += lost_operations;
	row.dropped_events += ACQUIRE(lane->file.lost_events);
	write_frame(lane, NT_HEARTBEATS, &row, 1, sizeof(row));
}

static void write_last_words(struct lane *lane)
{
	lane->told_of_loss = true;
	write_identity(lane);
	write_heartbeat(lane);
	submit(lane, true);
}

void lane_heartbeat(struct lane *lane, int64_t now_ns, enum nt_ending ending)
{
	const struct gpu_clock *clock = &lane->gpu_clock;

	for (unsigned table = NT_OPEN_OPERATIONS; table <= NT_OPEN_MESSAGES; table++)
		seal(lane, table);
	lane->ceiling_ns = most(lane->ceiling_ns, now_ns);
	lane->counts.time_ns = now_ns;
	lane->counts.ending = ending;
	lane->counts.wall_step_ns = clock_wall_step_ns();
	if (clock->fitted) {
		int64_t gpu_now_ns = now_ns - clock->offset_ns;

		lane->counts.gpu_offset_ns = gpu_clock_to_host(clock, gpu_now_ns) - gpu_now_ns;
		lane->counts.gpu_drift_ppb = clock->drift * 1e9;
	}
	write_heartbeat(lane);
	submit(lane, false);
	/* A killed job makes no last flush, and its trace must not pass for that of a dead rank. */
	if (!lane->told_of_loss && lane->lost_at_heartbeat)
		write_last_words(lane);
}

void lane_restate_losses(struct lane *lane)
{
	if (lane->lost_at_heartbeat != ACQUIRE(lane->file.lost_chunks))
		write_last_words(lane);
}
