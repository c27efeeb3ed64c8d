#include "analyzer/series/tally.h"

#include <stdbool.h>
#include <string.h>

struct cell {
	struct tally_key key;
	double content[];
};

struct window {
	int64_t start_ns;
	GHashTable *cells;
};

struct lane {
	GQueue windows; /* oldest first */
	struct window *latest_used;
};

struct entry {
	struct tally_key key;
	struct cell *merged; /* while a window is being closed */
	double note[];
};

struct tally {
	const struct tally_type *type;
	int64_t window_ns;
	GHashTable *entries;
	GPtrArray *closing;
	unsigned lane_count;
	struct lane lanes[];
};

static unsigned hash_key(const void *key)
{
	uint64_t words[3];

	G_STATIC_ASSERT(sizeof(words) == sizeof(struct tally_key));
	memcpy(words, key, sizeof(words));
	return (words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xc2b2ae3d27d4eb4f +
		words[2] * 0xd6e8feb86659fd93) >>
	       32;
}

static gboolean same_key(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct tally_key)) == 0;
}

static GHashTable *set_of_keyed(void)
{
	return g_hash_table_new_full(hash_key, same_key, g_free, NULL);
}

static void window_free(void *data)
{
	struct window *window = data;

	g_hash_table_unref(window->cells);
	g_free(window);
}

Tally *tally_new(const struct tally_type *type, unsigned lanes, int64_t window_ns)
{
	Tally *tally = g_malloc0(sizeof(Tally) + lanes * sizeof(struct lane));

	*tally = (Tally){ type, window_ns, set_of_keyed(), g_ptr_array_new(), lanes };
	return tally;
}

void tally_free(Tally *tally)
{
	for (unsigned i = 0; i < tally->lane_count; i++)
		g_queue_clear_full(&tally->lanes[i].windows, window_free);
	g_hash_table_unref(tally->entries);
	g_ptr_array_unref(tally->closing);
	g_free(tally);
}

static struct window *window_at(struct lane *lane, int64_t start_ns)
{
	GList *link = lane->windows.tail;

	while (link && ((struct window *)link->data)->start_ns > start_ns)
		link = link->prev;
	if (link && ((struct window *)link->data)->start_ns == start_ns)
		return link->data;

	struct window *window = g_new(struct window, 1);

	*window = (struct window){ start_ns, set_of_keyed() };
	g_queue_insert_after(&lane->windows, link, window);
	return window;
}

void *tally_cell(Tally *tally, unsigned lane_index, int64_t ns, const struct tally_key *key)
{
	struct lane *lane = &tally->lanes[lane_index];
	struct window *window = lane->latest_used;

	ns = MAX(ns, 0);
	if (!window || ns < window->start_ns || ns - window->start_ns >= tally->window_ns)
		window = lane->latest_used = window_at(lane, ns - ns % tally->window_ns);

	struct cell *cell = g_hash_table_lookup(window->cells, key);

	if (!cell) {
		cell = g_malloc0(sizeof(*cell) + tally->type->cell_size);
		cell->key = *key;
		g_hash_table_add(window->cells, cell);
	}
	return cell->content;
}

void tally_recall(Tally *tally, unsigned lane, int64_t ns, struct tally_memo *memo)
{
	memo->cell = tally_cell(tally, lane, ns, &memo->key);
	memo->start_ns = tally->lanes[lane].latest_used->start_ns;
	memo->end_ns = MIN(memo->start_ns, INT64_MAX - tally->window_ns) + tally->window_ns;
}

/* Takes over the cell. */
static void gather(Tally *tally, struct cell *cell)
{
	struct entry *entry = g_hash_table_lookup(tally->entries, &cell->key);

	if (!entry) {
		entry = g_malloc0(sizeof(*entry) + tally->type->note_size);
		entry->key = cell->key;
		g_hash_table_add(tally->entries, entry);
	}
	if (!entry->merged) {
		entry->merged = cell;
		g_ptr_array_add(tally->closing, entry);
		return;
	}
	if (tally->type->merge)
		tally->type->merge(entry->merged->content, cell->content);
	else
		for (size_t i = 0; i < tally->type->cell_size / sizeof(double); i++)
			entry->merged->content[i] += cell->content[i];
	g_free(cell);
}

static void gather_lane(Tally *tally, struct lane *lane, int64_t end_ns)
{
	struct window *window;

	while ((window = g_queue_peek_head(&lane->windows)) && window->start_ns < end_ns) {
		GHashTableIter cells;
		void *cell;

		g_hash_table_iter_init(&cells, window->cells);
		while (g_hash_table_iter_next(&cells, &cell, NULL)) {
			g_hash_table_iter_steal(&cells);
			gather(tally, cell);
		}
		window_free(g_queue_pop_head(&lane->windows));
		lane->latest_used = NULL;
	}
}

static int by_key(const void *a, const void *b)
{
	return memcmp(*(void *const *)a, *(void *const *)b, sizeof(struct tally_key));
}

void tally_close(Tally *tally, int64_t end_ns, void *data)
{
	for (unsigned i = 0; i < tally->lane_count; i++)
		gather_lane(tally, &tally->lanes[i], end_ns);
	g_ptr_array_sort(tally->closing, by_key);
	for (unsigned i = 0; i < tally->closing->len; i++) {
		struct entry *entry = tally->closing->pdata[i];

		tally->type->closed(data, &entry->key, entry->merged->content, entry->note);
		g_clear_pointer(&entry->merged, g_free);
	}
	g_ptr_array_set_size(tally->closing, 0);
}
