#include "analyzer/run/pages.h"

unsigned pages_index(const GPtrArray *pages, uint64_t seq)
{
	uint64_t number = seq / PAGE_SEATS;
	unsigned low = 0, high = pages->len;
	uint64_t dense = high ? number - page_at(pages, 0)->number : 0;

	if (dense < high && page_at(pages, dense)->number == number)
		return dense;
	if (high && page_at(pages, high - 1)->number < number)
		return high;
	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (page_at(pages, middle)->number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct page *pages_get(GPtrArray *pages, uint64_t seq, struct shelf *shelf)
{
	unsigned index = pages_index(pages, seq), seats = PAGE_SEATS << shelf->has_drafts;
	GPtrArray *spare = shelf->spare;
	struct page *page;

	if (index < pages->len && page_at(pages, index)->number == seq / PAGE_SEATS)
		return page_at(pages, index);
	page = spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1)
			  : g_malloc(sizeof(*page) + seats * sizeof(struct seat));
	page->number = seq / PAGE_SEATS;
	page->next_seat = page->kept_step = page->drafted_step = 0;
	for (struct seat *seat = page->seats; seat < page->seats + seats; seat++) {
		seat->meeting.arrived = 0;
		seat->meeting.complete = false;
	}
	g_ptr_array_insert(pages, index, page);
	return page;
}

void pages_release(GPtrArray *pages, uint64_t seq, unsigned step, struct shelf *shelf)
{
	unsigned done = 0;

	while (done < pages->len && page_at(pages, done)->number < seq / PAGE_SEATS &&
	       page_at(pages, done)->kept_step < step)
		g_ptr_array_add(shelf->spare, page_at(pages, done++));
	g_ptr_array_remove_range(pages, 0, done);
}
