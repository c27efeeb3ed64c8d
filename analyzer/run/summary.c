#include "analyzer/run/summary.h"

#include <errno.h>

enum { HEAD_SIZE = 4 << 20, FIRST_TAIL_SIZE = 8 << 10 };

/* Keeps sums and differences of times from overflowing. It is in the year 2116. */
#define LATEST_TIME (INT64_C(1) << 62)

int64_t fact_number(GHashTable *facts, const char *key, int64_t fallback)
{
	const char *text = g_hash_table_lookup(facts, key);
	gint64 number;

	return text && g_ascii_string_to_signed(text, 10, -LATEST_TIME, LATEST_TIME, &number, NULL)
		       ? number
		       : fallback;
}

static const void *load_rows(struct summary *summary, Reader *reader, const struct nt_found *found)
{
	const void *block = nt_scan_block(&reader->scanner, found);

	if (block && found->frame.version == NT_FORMAT_VERSION &&
	    nt_decoder_load(reader->decoder, &found->frame, block))
		return nt_decode_rows(reader->decoder);
	segment_note_damage(&summary->segment, 1, found->offset);
	return NULL;
}

static GArray *frames_from(struct summary *summary, struct nt_scanner *scanner, uint64_t start)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct nt_found));
	struct nt_found found;
	uint64_t expected = start;

	/* From just past each header, so that a block cut short hides no frame. */
	for (uint64_t at = start; nt_scan(scanner, at, &found);
	     at = found.offset + NT_HEADER_SIZE) {
		if (found.offset != expected && (frames->len || start == 0))
			segment_note_damage(&summary->segment, 1, MIN(expected, found.offset));
		g_array_append_val(frames, found);
		expected = found.end;
	}
	if (frames->len && expected != scanner->size)
		segment_note_damage(&summary->segment, 1, MIN(expected, scanner->size));
	return frames;
}

static const struct nt_found *frame_at(GArray *frames, int index)
{
	return &g_array_index(frames, struct nt_found, index);
}

static void add_fact(struct summary *summary, char *key, char *value)
{
	if (!summary->facts)
		summary->facts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	if (g_hash_table_insert(summary->facts, key, value))
		g_ptr_array_add(summary->fact_keys, key);
}

static void take_facts(struct summary *summary, const struct nt_fact *rows, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_fact(summary, g_utf8_make_valid(rows[i].key, -1),
			 g_utf8_make_valid(rows[i].value, -1));
}

static void refuse(struct summary *summary, const char *what, int limit)
{
	g_free(summary->problem);
	summary->problem = g_strdup_printf("more %s than the limit of %d", what, limit);
	summary->unreadable = true;
}

static bool is_sane(const struct nt_communicator *row)
{
	return row->index != NT_NO_COMM && row->rank >= 0 &&
	       row->rank < (row->ranks ? row->ranks : NT_MAX_RANKS) && row->ranks <= NT_MAX_RANKS;
}

/* Newest first, so a row that is already there is the later one. */
static void take_comms(struct summary *summary, const struct nt_communicator *rows, size_t count)
{
	for (const struct nt_communicator *row = rows; row < rows + count; row++) {
		struct nt_communicator *kept;

		if (row->ranks > NT_MAX_RANKS)
			refuse(summary, "ranks in a communicator", NT_MAX_RANKS);
		if (!is_sane(row))
			continue;
		if (row->index >= summary->comms->len)
			g_array_set_size(summary->comms, row->index + 1);
		kept = &g_array_index(summary->comms, struct nt_communicator, row->index);
		if (kept->opened_ns)
			continue;
		*kept = *row;
		kept->opened_ns = CLAMP(row->opened_ns, 1, LATEST_TIME);
		kept->name = *row->name ? g_utf8_make_valid(row->name, -1) : NULL;
	}
}

/* True once it has the facts, and the communicators from the first on. */
static bool find_identity(struct summary *summary, Reader *reader, GArray *frames)
{
	bool has_comms = false;

	for (int i = frames->len - 1; i >= 0 && !(has_comms && summary->facts); i--) {
		const struct nt_frame *frame = &frame_at(frames, i)->frame;
		bool wanted = frame->table == NT_FACTS
				      ? !summary->facts
				      : frame->table == NT_COMMUNICATORS && !has_comms;
		const void *rows = wanted ? load_rows(summary, reader, frame_at(frames, i)) : NULL;

		if (rows && frame->table == NT_FACTS) {
			take_facts(summary, rows, frame->rows);
			has_comms |=
				g_strcmp0(g_hash_table_lookup(summary->facts, "kind"), "rank") != 0;
		} else if (rows) {
			take_comms(summary, rows, frame->rows);
			has_comms = ((const struct nt_communicator *)rows)->index == 0;
		}
	}
	return has_comms && summary->facts;
}

static GArray *open_array(struct summary *summary, unsigned table)
{
	if (table == NT_OPEN_OPERATIONS)
		return summary->open_operations;
	if (table == NT_OPEN_TRANSFERS)
		return summary->open_transfers;
	return table == NT_OPEN_MESSAGES ? summary->open_messages : NULL;
}

/* A later version may have more tables of what is in flight. */
static bool may_precede_heartbeat(struct summary *summary, unsigned table)
{
	return open_array(summary, table) || !nt_table(table);
}

static void take_open_rows(struct summary *summary, Reader *reader, GArray *frames, int heartbeat)
{
	const struct nt_heartbeat *last = &summary->last;

	for (unsigned table = NT_OPEN_OPERATIONS; table <= NT_OPEN_MESSAGES; table++)
		g_array_set_size(open_array(summary, table), 0);
	for (int i = heartbeat - 1; i >= 0; i--) {
		const struct nt_frame *frame = &frame_at(frames, i)->frame;
		GArray *array = open_array(summary, frame->table);
		const void *rows;

		if (!may_precede_heartbeat(summary, frame->table) ||
		    frame->sequence + 1 != frame_at(frames, i + 1)->frame.sequence)
			break;
		if (array && array->len + frame->rows > NT_MAX_OPEN_ROWS) {
			refuse(summary, "rows in flight", NT_MAX_OPEN_ROWS);
			break;
		}
		rows = array ? load_rows(summary, reader, frame_at(frames, i)) : NULL;
		if (rows)
			g_array_prepend_vals(array, rows, frame->rows);
	}
	g_assert(summary->open_operations && summary->open_transfers && summary->open_messages);
	summary->open_lost = summary->open_operations->len < last->open_operations ||
			     summary->open_transfers->len < last->open_transfers ||
			     summary->open_messages->len < last->open_messages;
}

/* Rows after the last heartbeat may hold what it still lists as open, which must not count twice.
 */
static void drop_what_finished_later(struct summary *summary, Reader *reader, GArray *frames,
				     int heartbeat)
{
	g_autoptr(GHashTable) finished = g_hash_table_new(NULL, NULL);
	GArray *open = summary->open_operations;
	unsigned kept = 0;

	for (unsigned i = heartbeat + 1; i < frames->len; i++) {
		const struct nt_frame *frame = &frame_at(frames, i)->frame;
		const struct nt_operation *rows =
			frame->table == NT_OPERATIONS
				? load_rows(summary, reader, frame_at(frames, i))
				: NULL;

		for (size_t row = 0; rows && row < frame->rows; row++)
			g_hash_table_add(finished, (void *)(uintptr_t)rows[row].id);
		if (frame->table == NT_TRANSFERS)
			g_array_set_size(summary->open_transfers, 0);
		if (frame->table == NT_MESSAGES)
			g_array_set_size(summary->open_messages, 0);
	}
	for (unsigned i = 0; i < open->len; i++) {
		struct nt_operation row = g_array_index(open, struct nt_operation, i);

		if (!g_hash_table_contains(finished, (void *)(uintptr_t)row.id))
			g_array_index(open, struct nt_operation, kept++) = row;
	}
	g_array_set_size(open, kept);
}

/* True if it found one, and what it lists as open does not begin before these frames. */
static bool find_ending(struct summary *summary, Reader *reader, GArray *frames)
{
	for (int i = frames->len - 1; i >= 0; i--) {
		const struct nt_found *found = frame_at(frames, i);
		const struct nt_heartbeat *row = found->frame.table == NT_HEARTBEATS
							 ? load_rows(summary, reader, found)
							 : NULL;

		if (!row)
			continue;
		summary->last = row[found->frame.rows - 1];
		summary->last.time_ns = CLAMP(summary->last.time_ns, 1, LATEST_TIME);
		take_open_rows(summary, reader, frames, i);
		drop_what_finished_later(summary, reader, frames, i);
		while (i >= 0 && (frame_at(frames, i) == found ||
				  may_precede_heartbeat(summary, frame_at(frames, i)->frame.table)))
			i--;
		return i >= 0;
	}
	return false;
}

static void read_tail(struct summary *summary, Reader *reader)
{
	uint64_t size = reader->scanner.size, start = size;
	bool has_identity = false, has_ending = false;

	for (uint64_t tail = FIRST_TAIL_SIZE; start > 0 && !(has_identity && has_ending);
	     tail *= 6) {
		start = size > tail ? size - tail : 0;

		g_autoptr(GArray) frames = frames_from(summary, &reader->scanner, start);

		if (frames->len)
			summary->segment.ceiling_ns =
				CLAMP(frame_at(frames, frames->len - 1)->frame.ceiling_ns, 0,
				      LATEST_TIME);
		has_identity = has_identity || find_identity(summary, reader, frames);
		has_ending = has_ending || find_ending(summary, reader, frames);
	}
}

static char *check_head(struct summary *summary, struct nt_scanner *scanner)
{
	uint64_t size = scanner->size;
	struct nt_found first;
	bool found;

	if (size == 0)
		return g_strdup("the file is empty");
	scanner->size = MIN(size, HEAD_SIZE);
	found = nt_scan(scanner, 0, &first);
	scanner->size = size;
	if (!found)
		return g_strdup("not an ncclrec trace");
	summary->unreadable = first.frame.version != NT_FORMAT_VERSION;
	if (summary->unreadable)
		return g_strdup_printf("trace format version %u needs a newer ncclana",
				       first.frame.version);
	summary->segment.floor_ns = CLAMP(first.frame.floor_ns, 0, LATEST_TIME);
	return NULL;
}

static void free_comm_name(void *row)
{
	g_free((char *)((struct nt_communicator *)row)->name);
}

static void summary_init(struct summary *summary)
{
	*summary = (struct summary){
		.fact_keys = g_ptr_array_new(),
		.comms = g_array_new(FALSE, TRUE, sizeof(struct nt_communicator)),
		.open_operations = g_array_new(FALSE, FALSE, sizeof(struct nt_operation)),
		.open_transfers = g_array_new(FALSE, FALSE, sizeof(struct nt_transfer)),
		.open_messages = g_array_new(FALSE, FALSE, sizeof(struct nt_messages)),
	};
	g_array_set_clear_func(summary->comms, free_comm_name);
}

void summary_read(struct summary *summary, const char *path, Reader *reader)
{
	int error = -nt_scanner_open(&reader->scanner, path);

	summary_init(summary);
	summary->segment.path = g_strdup(path);
	if (!error) {
		summary->segment.size = reader->scanner.size;
		summary->problem = check_head(summary, &reader->scanner);
		if (!summary->problem)
			read_tail(summary, reader);
		error = reader->scanner.error;
		nt_scanner_close(&reader->scanner);
	}
	if (error) {
		g_free(summary->problem);
		summary->problem = g_strdup(g_strerror(error));
		summary->segment.is_gone = error == ENOENT;
		summary->unreadable = error != ENOENT;
	} else if (!summary->problem && !summary->facts) {
		summary->problem = g_strdup("cut or damaged before it says who wrote it");
	} else if (!summary->problem) {
		summary->segment.number =
			CLAMP(fact_number(summary->facts, "segment", 0), 0, G_MAXINT);
	}
}

/* In the file's order, so that the receiver's table is laid out, and walked, as the reader's. */
static void carry_facts(Parcel *parcel, struct summary *summary)
{
	unsigned count = summary->fact_keys->len;

	CARRY(parcel, count);
	for (unsigned i = 0; i < count; i++) {
		char *key =
			carry_text(parcel, parcel->incoming ? NULL : summary->fact_keys->pdata[i]);

		if (parcel->incoming)
			add_fact(summary, key, carry_text(parcel, NULL));
		else
			carry_text(parcel, g_hash_table_lookup(summary->facts, key));
	}
}

void summary_carry(Parcel *parcel, struct summary *summary)
{
	if (parcel->incoming)
		summary_init(summary);
	CARRY(parcel, summary->segment);
	summary->segment.path = carry_text(parcel, summary->segment.path);
	summary->problem = carry_text(parcel, summary->problem);
	CARRY(parcel, summary->unreadable);
	carry_facts(parcel, summary);
	carry_array(parcel, summary->comms);
	for (unsigned i = 0; i < summary->comms->len; i++) {
		struct nt_communicator *row =
			&g_array_index(summary->comms, struct nt_communicator, i);

		row->name = carry_text(parcel, (char *)row->name);
	}
	CARRY(parcel, summary->last);
	for (unsigned table = NT_OPEN_OPERATIONS; table <= NT_OPEN_MESSAGES; table++)
		carry_array(parcel, open_array(summary, table));
	CARRY(parcel, summary->open_lost);
}

void summary_clear(struct summary *summary)
{
	g_free(summary->segment.path);
	g_free(summary->problem);
	g_clear_pointer(&summary->facts, g_hash_table_unref);
	g_ptr_array_unref(summary->fact_keys);
	g_array_unref(summary->comms);
	g_array_unref(summary->open_operations);
	g_array_unref(summary->open_transfers);
	g_array_unref(summary->open_messages);
}
