#include "analyzer/run/workers.h"

#include <pthread.h>

struct workers {
	GPtrArray *threads;
	pthread_barrier_t barrier;
	unsigned numbered;

	void (*body)(void *data, size_t item, unsigned worker); /* NULL to quit */
	void *data;
	size_t items, next;
};

static void take_items(Workers *workers, unsigned worker)
{
	for (size_t item;
	     (item = __atomic_fetch_add(&workers->next, 1, __ATOMIC_RELAXED)) < workers->items;)
		workers->body(workers->data, item, worker);
}

static void *work(void *data)
{
	Workers *workers = data;
	unsigned worker = __atomic_add_fetch(&workers->numbered, 1, __ATOMIC_RELAXED);

	for (;;) {
		pthread_barrier_wait(&workers->barrier);
		if (!workers->body)
			return NULL;
		take_items(workers, worker);
		pthread_barrier_wait(&workers->barrier);
	}
}

Workers *workers_new(unsigned count)
{
	Workers *workers = g_new0(Workers, 1);

	workers->threads = g_ptr_array_new();
	pthread_barrier_init(&workers->barrier, NULL, MAX(count, 1));
	for (unsigned i = 1; i < count; i++)
		g_ptr_array_add(workers->threads, g_thread_new("ncclana", work, workers));
	return workers;
}

void workers_free(Workers *workers)
{
	workers->body = NULL;
	pthread_barrier_wait(&workers->barrier);
	for (unsigned i = 0; i < workers->threads->len; i++)
		g_thread_join(workers->threads->pdata[i]);
	pthread_barrier_destroy(&workers->barrier);
	g_ptr_array_unref(workers->threads);
	g_free(workers);
}

void workers_run(Workers *workers, size_t items,
		 void (*body)(void *data, size_t item, unsigned worker), void *data)
{
	gboolean shared = items > 1 && workers->threads->len;

	workers->body = body;
	workers->data = data;
	workers->items = items;
	workers->next = 0;
	if (shared)
		pthread_barrier_wait(&workers->barrier);
	take_items(workers, 0);
	if (shared)
		pthread_barrier_wait(&workers->barrier);
}
