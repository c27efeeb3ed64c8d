#include "formats/exports/perfetto.h"

#include "formats/exports/perfetto.pb-c.h"

enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum event_type { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };
enum name_kind { CATEGORY, EVENT_NAME, ARGUMENT_NAME, NAME_KINDS };

struct perfetto {
	uint32_t number;
	uint32_t tracks;
	GByteArray *bytes;
	GHashTable *names[NAME_KINDS];
};

static void emit(Perfetto *sequence, Pf__Packet *packet, uint32_t flags)
{
	Pf__Trace trace = PF__TRACE__INIT;
	unsigned before = sequence->bytes->len;

	packet->trusted_packet_sequence_id = sequence->number;
	packet->has_sequence_flags = flags != 0;
	packet->sequence_flags = flags;
	trace.n_packet = 1;
	trace.packet = &packet;
	g_byte_array_set_size(sequence->bytes, before + pf__trace__get_packed_size(&trace));
	pf__trace__pack(&trace, sequence->bytes->data + before);
}

/* The first is the process's own, and the parent of the rest. */
static uint64_t add_track(Perfetto *sequence, const char *name, Pf__Counter *counter)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	Pf__Packet packet = PF__PACKET__INIT;
	Pf__Process process = PF__PROCESS__INIT;
	Pf__Track track = PF__TRACK__INIT;

	/* Short on the wire, where every event repeats it: a pairing of the two numbers. */
	uint64_t number = sequence->number, diagonal = number + sequence->tracks;

	track.uuid = diagonal * (diagonal + 1) / 2 + sequence->tracks;
	if (sequence->tracks++) {
		track.name = valid;
		track.has_parent_uuid = TRUE;
		track.parent_uuid = number * (number + 1) / 2;
		track.counter = counter;
	} else {
		process.pid = sequence->number;
		process.process_name = valid;
		track.process = &process;
	}
	packet.track_descriptor = &track;
	emit(sequence, &packet, track.process ? STATE_CLEARED : 0);
	return track.uuid;
}

Perfetto *perfetto_new(uint32_t number, const char *name)
{
	Perfetto *sequence = g_new(Perfetto, 1);

	*sequence = (Perfetto){ number, 0, g_byte_array_new() };
	for (int kind = 0; kind < NAME_KINDS; kind++)
		sequence->names[kind] = g_hash_table_new(NULL, NULL);
	add_track(sequence, name, NULL);
	return sequence;
}

void perfetto_free(Perfetto *sequence)
{
	for (int kind = 0; kind < NAME_KINDS; kind++)
		g_hash_table_unref(sequence->names[kind]);
	g_byte_array_unref(sequence->bytes);
	g_free(sequence);
}

GByteArray *perfetto_bytes(Perfetto *sequence)
{
	return sequence->bytes;
}

uint64_t perfetto_track(Perfetto *sequence, const char *name)
{
	return add_track(sequence, name, NULL);
}

uint64_t perfetto_counter_track(Perfetto *sequence, const char *name)
{
	return add_track(sequence, name, &(Pf__Counter)PF__COUNTER__INIT);
}

static uint64_t intern(Perfetto *sequence, enum name_kind kind, const char *name)
{
	GHashTable *names = sequence->names[kind];
	uint64_t id = GPOINTER_TO_UINT(g_hash_table_lookup(names, name));

	if (id)
		return id;

	Pf__Packet packet = PF__PACKET__INIT;
	Pf__InternedData data = PF__INTERNED_DATA__INIT;
	Pf__Interned entry = PF__INTERNED__INIT, *entries = &entry;

	entry.iid = g_hash_table_size(names) + 1;
	entry.name = (char *)name;
	g_hash_table_insert(names, entry.name, GUINT_TO_POINTER(entry.iid));
	data.event_categories = data.event_names = data.debug_annotation_names = &entries;
	data.n_event_categories = kind == CATEGORY;
	data.n_event_names = kind == EVENT_NAME;
	data.n_debug_annotation_names = kind == ARGUMENT_NAME;
	packet.interned_data = &data;
	emit(sequence, &packet, NEEDS_STATE);
	return entry.iid;
}

static void emit_event(Perfetto *sequence, Pf__Event *event, enum event_type type, uint64_t track,
		       int64_t ns)
{
	Pf__Packet packet = PF__PACKET__INIT;

	event->type = type;
	event->track_uuid = track;
	packet.has_timestamp = TRUE;
	packet.timestamp = MAX(ns, 0);
	packet.track_event = event;
	emit(sequence, &packet, event->has_name_iid ? NEEDS_STATE : 0);
}

static void emit_named(Perfetto *sequence, enum event_type type, uint64_t track, int64_t ns,
		       const struct perfetto_event *named)
{
	Pf__Annotation annotations[PERFETTO_MOST_ARGUMENTS], *list[PERFETTO_MOST_ARGUMENTS];
	uint64_t category = intern(sequence, CATEGORY, named->category);
	Pf__Event event = PF__EVENT__INIT;

	for (size_t i = 0; i < named->count; i++) {
		const struct perfetto_argument *argument = &named->arguments[i];

		list[i] = &annotations[i];
		pf__annotation__init(list[i]);
		list[i]->name_iid = intern(sequence, ARGUMENT_NAME, argument->name);
		list[i]->string_value = (char *)argument->text;
		list[i]->has_uint_value = !argument->text;
		list[i]->uint_value = argument->number;
	}
	event.n_debug_annotations = named->count;
	event.debug_annotations = list;
	event.n_category_iids = 1;
	event.category_iids = &category;
	event.has_name_iid = TRUE;
	event.name_iid = intern(sequence, EVENT_NAME, named->name);
	emit_event(sequence, &event, type, track, ns);
}

void perfetto_begin(Perfetto *sequence, uint64_t track, int64_t ns,
		    const struct perfetto_event *event)
{
	emit_named(sequence, SLICE_BEGIN, track, ns, event);
}

void perfetto_end(Perfetto *sequence, uint64_t track, int64_t ns)
{
	emit_event(sequence, &(Pf__Event)PF__EVENT__INIT, SLICE_END, track, ns);
}

void perfetto_instant(Perfetto *sequence, uint64_t track, int64_t ns,
		      const struct perfetto_event *event)
{
	emit_named(sequence, INSTANT, track, ns, event);
}

void perfetto_count(Perfetto *sequence, uint64_t track, int64_t ns, double value)
{
	Pf__Event event = PF__EVENT__INIT;

	event.has_double_counter_value = TRUE;
	event.double_counter_value = value;
	emit_event(sequence, &event, COUNTER, track, ns);
}
