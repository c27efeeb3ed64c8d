#include "recorder/writer/backlog.h"

#include "recorder/plugin/queue.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1 << 12 };

struct entry {
	struct entry *next;
	uint32_t task, slot, messages;
};

static struct entry *buckets[BUCKETS];
static size_t entries;

void backlog_forget_all(void)
{
	if (entries)
		memset(buckets, 0, sizeof(buckets));
	entries = 0;
}

/* Where its entry is, or would be. */
static struct entry **link_of(unsigned slot, uint32_t task)
{
	struct entry **link = &buckets[(task + slot * 2654435761u) % BUCKETS];

	while (*link && ((*link)->task != task || (*link)->slot != slot))
		link = &(*link)->next;
	return link;
}

/* The task whose progress it reports, or 0. */
static uint32_t task_of(const struct message *message)
{
	if (message_kind(message) == MESSAGE_TRANSFER)
		return ((const struct transfer_message *)message)->progress.task;
	return message_kind(message) == MESSAGE_KERNEL ? message->number : 0;
}

static bool note(const struct message *message)
{
	uint32_t task = task_of(message);
	struct entry **link;

	if (!task)
		return true;
	link = link_of(message_slot(message), task);
	if (!*link) {
		*link = malloc(sizeof(**link));
		if (!*link)
			return false;
		**link = (struct entry){ .task = task, .slot = message_slot(message) };
		entries++;
	}
	(*link)->messages++;
	return true;
}

bool backlog_survey(void)
{
	return queue_read_ahead(note);
}

void backlog_cross_off(const struct message *message)
{
	struct entry **link, *entry;

	if (!entries)
		return;
	link = link_of(message_slot(message), task_of(message));
	entry = *link;
	if (!entry || --entry->messages)
		return;
	*link = entry->next;
	free(entry);
	entries--;
}

bool backlog_has(unsigned slot, uint32_t task)
{
	return entries && *link_of(slot, task);
}
