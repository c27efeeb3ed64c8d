#include "analyzer/run/matched.h"

#include "analyzer/run/keys.h"

static void stream_free(void *data)
{
	struct matched_stream *stream = data;

	g_ptr_array_set_free_func(stream->pages, g_free);
	g_ptr_array_unref(stream->pages);
	g_free(stream);
}

struct matched_comm *matched_comm_new(const Division *division, const struct comm *comm)
{
	struct matched_comm *matched = g_new(struct matched_comm, 1);

	*matched = (struct matched_comm){
		.streams = g_hash_table_new_full(hash_of_key, g_int64_equal, NULL, stream_free),
		.awake = g_ptr_array_new(),
		.offers = g_ptr_array_new(),
		.drafts = g_array_new(FALSE, FALSE, sizeof(struct draft)),
		.shelf = { g_ptr_array_new_with_free_func(g_free),
			   division_splits(division, comm) },
		.is_home = division_home(division, comm) == division->team->self,
		.all_until_ns = INT64_MAX,
	};
	g_mutex_init(&matched->lock);
	for (int m = 0; m < comm->size; m++) {
		const struct rank *member = comm->members[m];

		if (member && member->lacks_start)
			matched->all_from_ns = MAX(matched->all_from_ns, member->start_ns);
		if (member && member->last.ending == NT_STILL_RUNNING)
			matched->all_until_ns = MIN(matched->all_until_ns, member->end_ns);
	}
	return matched;
}

void matched_comm_free(struct matched_comm *matched)
{
	g_hash_table_unref(matched->streams);
	g_ptr_array_unref(matched->awake);
	g_ptr_array_unref(matched->offers);
	g_array_unref(matched->drafts);
	g_ptr_array_unref(matched->shelf.spare);
	g_mutex_clear(&matched->lock);
	g_free(matched);
}

struct matched_stream *matched_stream_of(struct matched_comm *matched, const struct comm *comm,
					 uint64_t key)
{
	struct matched_stream *stream = g_hash_table_lookup(matched->streams, &key);

	if (stream)
		return stream;
	stream = g_new(struct matched_stream, 1);
	*stream = (struct matched_stream){ stream_of_key(comm, key), comm->present,
					   g_ptr_array_new() };
	if (stream->stream.func == NT_SEND)
		stream->expected = (comm->members[stream->stream.source] != NULL) +
				   (comm->members[stream->stream.destination] != NULL);
	g_hash_table_insert(matched->streams, &stream->stream.key, stream);
	return stream;
}
