#include "recorder/writer/writer.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/queue.h"
#include "recorder/plugin/shared.h"
#include "recorder/writer/backlog.h"
#include "recorder/writer/identity.h"
#include "recorder/writer/join.h"
#include "recorder/writer/open_work.h"
#include "recorder/writer/retire.h"

#include <pthread.h>
#include <signal.h>

/* Callbacks make no system call, so the writer polls. At these rates the queue lasts several naps.
 */
#define NAP (10 * MILLISECOND)
#define BUSY_NAP MILLISECOND
#define BUSY_BYTES (384 << 10)
#define LONGEST_WAIT (10 * SECOND)

/* A backlog, as in simulated time, is taken a stretch at a time and so gives the same frames. */
#define STRETCH (40 * MILLISECOND)

struct pass {
	int64_t now_ns; /* every callback before it has been handled */
	size_t bytes;
	enum drain_end end;
};

static int64_t stretch_end_ns;
static const struct process *process;
static uint32_t flushes_wanted, flushes_done;
static bool exiting;

static bool join_a_stretch(const struct message *message)
{
	backlog_cross_off(message);
	join_message(message);
	if (!stretch_end_ns)
		stretch_end_ns = join_latest_ns() + STRETCH;
	return join_latest_ns() < stretch_end_ns;
}

static struct pass make_pass(void)
{
	struct pass pass = { .now_ns = clock_calibrate() };

	stretch_end_ns = 0;
	pass.end = queue_drain(join_a_stretch, &pass.bytes);
	if (pass.end != DRAINED)
		pass.now_ns = least(pass.now_ns, join_latest_ns());
	retire_settled(pass.now_ns, pass.end == STOPPED ? backlog_survey() : pass.end == DRAINED);
	return pass;
}

static void flush(bool last)
{
	struct pass pass;

	/* An operation settles in one pass and retires in the next. */
	make_pass();
	pass = make_pass();
	if (last)
		retire_at_exit(pass.now_ns);
	for (struct lane *lane = lanes_first(); lane; lane = lane->next) {
		enum nt_ending ending = last ? NT_EXITED : NT_STILL_RUNNING;
		int64_t now_ns = most(pass.now_ns, join_latest_ns());

		if (!lane_is_active(lane))
			continue;
		members_count_drops(lane);
		lane_seal_all(lane);
		open_work_list(lane, now_ns);
		lane_heartbeat(lane, now_ns, lane->live_comms ? ending : NT_FINALIZED);
	}
}

static void flush_and_wait(bool last)
{
	flush(last);
	if (!spool_wait())
		return;
	for (struct lane *lane = lanes_first(); lane; lane = lane->next)
		lane_restate_losses(lane);
	spool_wait();
}

static bool anything_to_write(void)
{
	for (struct lane *lane = lanes_first(); lane; lane = lane->next)
		if (lane_is_active(lane))
			return true;
	return members_any_live();
}

static void *write_forever(void *unused)
{
	/* A little early, so that a kill costs no more than the interval. */
	int64_t interval =
		process->settings.flush_ns - least(process->settings.flush_ns / 8, 3 * NAP);
	int64_t flushed_ns = 0, slept_ns = 0;

	for (;;) {
		uint32_t wanted = ACQUIRE(flushes_wanted);
		struct pass pass = make_pass();
		int64_t nap = pass.bytes > BUSY_BYTES ? BUSY_NAP : least(NAP, interval / 2);

		if (wanted != flushes_done && pass.end != STOPPED) {
			bool last = ACQUIRE(exiting);

			flush_and_wait(last);
			RELEASE(flushes_done, wanted);
			if (last) {
				queue_abandon();
				return NULL;
			}
		}
		/* A simulated clock stands still while its driver idles. */
		if (lanes_first() &&
		    (pass.now_ns - flushed_ns >= interval || slept_ns >= interval)) {
			flush(false);
			flushed_ns = pass.now_ns;
			slept_ns = 0;
		}
		if (pass.end == STOPPED)
			continue;
		queue_sleep(anything_to_write() || pass.end != DRAINED ? nap : -1);
		slept_ns += nap;
	}
}

/* With every signal blocked, none of the job's comes to us, and a file-size limit cannot kill it.
 */
static bool start_thread(void *(*body)(void *), const char *name)
{
	sigset_t all, before;
	pthread_t thread;
	bool started;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	started = pthread_create(&thread, NULL, body, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started) {
		pthread_setname_np(thread, name);
		pthread_detach(thread);
	}
	return started;
}

bool writer_start(const struct process *started)
{
	process = started;
	flushes_wanted = flushes_done = 0;
	exiting = false;
	spool_start(&process->settings);
	join_start();
	backlog_forget_all();
	identity_start(process);
	return lanes_start(process) && start_thread(spool_run, "ncclrec-disk") &&
	       start_thread(write_forever, "ncclrec-writer");
}

void writer_flush(bool at_exit)
{
	uint32_t wanted;

	if (ACQUIRE(exiting))
		return;
	RELEASE(exiting, at_exit);
	wanted = ADD(flushes_wanted, 1);
	queue_wake();
	for (int64_t waited = 0; comes_before(ACQUIRE(flushes_done), wanted);
	     waited += MILLISECOND / 2) {
		if (waited > LONGEST_WAIT && !process->settings.block)
			break;
		sleep_ns(MILLISECOND / 2);
	}
}
