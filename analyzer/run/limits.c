#include "analyzer/run/limits.h"

#include "analyzer/text/units.h"

#include <inttypes.h>

enum { MOST_RANGES = 8, MOST_HOSTS = 3 };

static char *describe(GArray *numbers, GPtrArray *hosts)
{
	g_autofree char *ranges = text_ranges(numbers, MOST_RANGES);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "rank%s %s", text_plural(numbers->len), ranges);
	if (hosts->len > MOST_HOSTS)
		g_string_append_printf(text, " (%u hosts)", hosts->len);
	for (unsigned h = 0; hosts->len <= MOST_HOSTS && h < hosts->len; h++)
		g_string_append_printf(text, "%s%s%s", h ? ", " : " (", (char *)hosts->pdata[h],
				       h + 1 == hosts->len ? ")" : "");
	return g_string_free(text, FALSE);
}

static void add_host(GPtrArray *hosts, GHashTable *seen, const char *host)
{
	if (host && g_hash_table_add(seen, (char *)host))
		g_ptr_array_add(hosts, (char *)host);
}

char *describe_ranks(GPtrArray *ranks)
{
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();

	for (unsigned r = 0; r < ranks->len; r++) {
		const struct rank *rank = ranks->pdata[r];

		g_array_append_vals(numbers, &rank->number, 1);
		add_host(hosts, seen, rank_fact(rank, "host"));
	}
	return describe(numbers, hosts);
}

char *describe_absentees(const struct launch *launch)
{
	const struct absentee *all = (const struct absentee *)launch->absentees->data;
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();
	bool all_hosts_known = true;

	for (unsigned a = 0; a < launch->absentees->len; a++) {
		g_array_append_vals(numbers,
				    all[a].number >= 0 ? &all[a].number : &all[a].comm_rank, 1);
		add_host(hosts, seen, all[a].host);
		all_hosts_known &= all[a].host != NULL;
	}
	if (!all_hosts_known)
		g_ptr_array_set_size(hosts, 0);

	g_autofree char *text = describe(numbers, hosts);

	if (numbers->len && all->number < 0)
		return g_strdup_printf("%s of communicator %s", text,
				       text_comm(all->comm->id).text);
	return g_steal_pointer(&text);
}

static uint64_t dropped(const struct rank *rank)
{
	return rank->last.dropped_operations + rank->last.dropped_events;
}

static uint64_t removed(const struct rank *rank)
{
	return rank->lacks_start ? MAX(rank->removed_operations, 1) : 0;
}

static uint64_t damaged(const struct rank *rank)
{
	return rank_damaged_frames(rank) + rank->missing_segments;
}

static void add_loss(const struct launch *launch, GPtrArray *sentences,
		     uint64_t (*loss)(const struct rank *), const char *format)
{
	g_autoptr(GPtrArray) ranks = g_ptr_array_new();
	uint64_t total = 0;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		total += loss(launch->ranks->pdata[r]);
		if (loss(launch->ranks->pdata[r]))
			g_ptr_array_add(ranks, launch->ranks->pdata[r]);
	}

	g_autofree char *who = describe_ranks(ranks);

	if (total)
		g_ptr_array_add(sentences, g_strdup_printf(format, who, total));
}

void limits_of_data(const struct launch *launch, GPtrArray *sentences)
{
	g_autofree char *absent = describe_absentees(launch);

	bool left_out = launch->ranks->len && rank_fact(launch->ranks->pdata[0], "extracted_ranks");

	if (launch->absentees->len)
		g_ptr_array_add(sentences,
				g_strdup_printf(left_out ? "This extract has no trace of %s."
							 : "There is no trace of %s.",
						absent));
	add_loss(launch, sentences, dropped,
		 "The recorder of %s had to drop records: %" PRIu64 " in all.");
	add_loss(launch, sentences, removed,
		 "The oldest segments of %s are gone, as under NCCL_REC_MAX_SIZE, and with them "
		 "%" PRIu64 " operations.");
	add_loss(launch, sentences, damaged,
		 "The traces of %s are damaged or cut; frames or segments lost: %" PRIu64 ".");
}

static void add_once(GPtrArray *sentences, char *sentence)
{
	if (g_ptr_array_find_with_equal_func(sentences, sentence, g_str_equal, NULL))
		g_free(sentence);
	else
		g_ptr_array_add(sentences, sentence);
}

static void add_level(const struct rank *rank, GPtrArray *sentences)
{
	const char *level = rank_fact(rank, "level"), *fallback = rank_fact(rank, "fallback");

	if (fallback)
		add_once(sentences,
			 g_strdup_printf(
				 "The recorder fell back to level net, which has no GPU times: %s.",
				 fallback));
	else if (g_strcmp0(level, "net") == 0)
		add_once(sentences, g_strdup("Level net has no GPU times, so no operation times, "
					     "waits or bus bandwidths."));
	else if (g_strcmp0(level, "calls") == 0)
		add_once(sentences, g_strdup("Level calls has no GPU times and no transfers, so no "
					     "operation times, waits, bandwidths or links."));
	if (rank_fact(rank, "ignored_settings"))
		add_once(sentences, g_strdup_printf("The recorder used its default instead of %s.",
						    rank_fact(rank, "ignored_settings")));
}

static void add_origin(const struct rank *rank, GPtrArray *sentences)
{
	static const char *const origins[][2] = {
		{ "sampled",
		  "Inspector logs only some operations, so counts and bytes are lower bounds." },
		{ "estimated_starts", "These logs have only durations, so the members of a "
				      "collective are taken to end together." },
		{ "ends_in_dump", "A dump holds only the last or the unfinished operations, and "
				  "does not say when it was taken." },
		{ "extracted_start", "This extract leaves out the beginning of the run." },
		{ "extracted_end", "This extract leaves out the end of the run, and so any hang." },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(origins); i++)
		if (rank_fact(rank, origins[i][0]))
			add_once(sentences, g_strdup(origins[i][1]));
}

void limits_of_range(const struct launch *launch, int64_t from_ns, int64_t to_ns,
		     GPtrArray *sentences)
{
	if (launch_ran(launch, from_ns, to_ns))
		return;
	g_ptr_array_add(sentences,
			g_strdup_printf("Launch %s ran from %s to %s, outside --from and --to.",
					launch->id, text_time(launch->start_ns).text,
					text_time(launch->end_ns).text));
}

void limits_of_recording(const struct launch *launch, GPtrArray *sentences)
{
	static const struct {
		enum nt_comm_note note;
		const char *sentence;
	} notes[] = {
		{ NT_NOTE_SELF_SEND,
		  "After a send to self, which every all-to-all has, NCCL reports wrong GPU times "
		  "on the channels that it used; those are left out." },
		{ NT_NOTE_STALE_TIMES,
		  "NCCL reported GPU times that cannot be true; those are left out. It does so "
		  "after plain calls between graph replays, and after broadcasts unless "
		  "NCCL_ALLGATHERV_ENABLE=0." },
		{ NT_NOTE_GROUPED_BROADCAST,
		  "After a group of broadcasts from several roots, NCCL's GPU times are wrong or "
		  "missing; NCCL_ALLGATHERV_ENABLE=0 on all ranks avoids that." },
		{ NT_NOTE_HIDDEN_REPLAYS,
		  "Without GPU times, NCCL does not report CUDA graph replays that use no network, "
		  "so those are not counted." },
	};
	unsigned noted = 0;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		add_level(launch->ranks->pdata[r], sentences);
		add_origin(launch->ranks->pdata[r], sentences);
	}
	for (unsigned c = 0; c < launch->comms->len; c++)
		noted |= ((const struct comm *)launch->comms->pdata[c])->notes;
	for (size_t n = 0; n < G_N_ELEMENTS(notes); n++)
		if (noted & notes[n].note)
			g_ptr_array_add(sentences, g_strdup(notes[n].sentence));
}
