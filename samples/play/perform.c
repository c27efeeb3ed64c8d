#include "samples/play/perform.h"

#include "samples/host/fail.h"
#include "samples/host/machine.h"
#include "samples/host/writer_watch.h"
#include "samples/play/transcript.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void idle_until(int64_t time, int64_t real_ns)
{
	int64_t from = machine_time() ? machine_time() : time;
	int64_t slices = real_ns / (2 * MS) + 1;

	for (int64_t left = slices - 1; left >= 0; left--) {
		machine_set_time(time - (time - from) / slices * left);
		real_sleep(real_ns / slices);
	}
}

static void hang_until_killed(int64_t time)
{
	idle_until(time, 2 * flush_interval());
	/* However busy the machine, let the last heartbeat carry the time of death. */
	await_idle_writer(SECOND);
	if (await_trace_growth(flush_interval() + SECOND))
		await_idle_writer(SECOND);
	raise(SIGKILL);
}

static void fork_and_wait(void)
{
	int status;
	pid_t child = fork();

	if (!child) {
		/* Or its exit would rewind the transcript, whose position the two share. */
		__fpurge(stdin);
		exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail("fork: %m");
	if (status)
		fail("the forked child ended with wait status %d", status);
}

static void perform(struct line *line)
{
	if (line->verb != SLEEP && line->verb != KILL)
		machine_set_time(line->time);
	switch (line->verb) {
	case INIT:
		profiler_init(line->comm);
		break;
	case FINALIZE:
		profiler_finalize(line->comm);
		break;
	case START:
		profiler_start(line->comm, line->event, line->parent, line->group,
			       &line->descriptor);
		break;
	case STATE:
		profiler_state(line->event, line->state, line->value);
		break;
	case STOP:
		profiler_stop(line->event);
		break;
	case SLEEP:
		idle_until(line->time, line->value * MS);
		break;
	case FORK:
		fork_and_wait();
		break;
	case EXIT:
		exit(0);
	case KILL:
		hang_until_killed(line->time);
		break;
	case SIGNAL:
		raise(line->value);
		break;
	}
}

void perform_in_order(void)
{
	for (struct line line; transcript_read(&line);)
		perform(&line);
}

static struct line *lines;
static size_t line_count;
static atomic_bool *played;

/* Everything earlier comes before such a line, and everything later after it. */
static bool is_barrier(const struct line *line)
{
	return line->verb == FINALIZE || line->verb >= SLEEP;
}

static void await_line(size_t index)
{
	while (!atomic_load_explicit(&played[index], memory_order_acquire))
		real_sleep(50 * US);
}

static void *perform_thread(void *number)
{
	size_t all_played_before = 0;

	for (size_t i = 0, barrier = 0; i < line_count; i++) {
		struct line *line = &lines[i];

		if (line->thread == (intptr_t)number) {
			if (barrier)
				await_line(barrier - 1);
			for (int cause = 0; cause < MAX_CAUSES; cause++)
				if (line->causes[cause])
					await_line(line->causes[cause] - 1);
			while (is_barrier(line) && all_played_before < i)
				await_line(all_played_before++);
			perform(line);
			atomic_store_explicit(&played[i], true, memory_order_release);
		}
		if (is_barrier(line))
			barrier = i + 1;
	}
	return NULL;
}

void perform_on_threads(void)
{
	static pthread_t threads[MAX_THREADS];
	static bool used[MAX_THREADS];
	size_t room = 0;

	for (struct line line; transcript_read(&line);) {
		lines = make_room(lines, &room, line_count, sizeof(*lines));
		lines[line_count++] = line;
		used[line.thread] = true;
	}
	played = allocate(line_count, sizeof(*played));
	for (intptr_t i = 1; i < MAX_THREADS; i++)
		if (used[i] && pthread_create(&threads[i], NULL, perform_thread, (void *)i))
			fail("cannot start thread %d", (int)i);
	perform_thread(0);
	for (int i = 1; i < MAX_THREADS; i++)
		if (used[i])
			pthread_join(threads[i], NULL);
}
