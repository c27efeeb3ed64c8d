/* A stream's meetings, found by their numbers. A seat stays where it is until its page is given
 * up, so rows can point at it. */
#ifndef ANALYZER_PAGES_H
#define ANALYZER_PAGES_H

#include "analyzer/run/seat.h"

enum { PAGE_SEATS = 16 };

struct page {
	uint64_t number;
	unsigned kept_step, drafted_step;
	unsigned next_seat;  /* the first that is not closed */
	struct seat seats[]; /* PAGE_SEATS, and as many drafts if the shelf has them */
};

/* Where a communicator's streams get their pages. */
struct shelf {
	GPtrArray *spare;
	bool has_drafts;
};

static inline struct page *page_at(const GPtrArray *pages, unsigned index)
{
	return pages->pdata[index];
}

static inline struct page *page_of(struct seat *seat, uint64_t seq)
{
	return (struct page *)((char *)(seat - seq % PAGE_SEATS) - offsetof(struct page, seats));
}

/* Threads that do so at once all say the same. */
static inline void page_keep(struct page *page, unsigned step)
{
	__atomic_store_n(&page->kept_step, step, __ATOMIC_RELAXED);
}

/* `pages` are in order. The index of the one for `seq`, or else of the next. */
unsigned pages_index(const GPtrArray *pages, uint64_t seq);

/* Adds an empty one if there is none. */
struct page *pages_get(GPtrArray *pages, uint64_t seq, struct shelf *shelf);

/* Gives up the oldest, as far as they lie below `seq` and are not kept for `step`. */
void pages_release(GPtrArray *pages, uint64_t seq, unsigned step, struct shelf *shelf);

#endif
