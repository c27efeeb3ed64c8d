#include "recorder/plugin/lifecycle.h"

#include "recorder/plugin/clock.h"
#include "recorder/plugin/kernels.h"
#include "recorder/plugin/level.h"
#include "recorder/plugin/proxy.h"
#include "recorder/plugin/queue.h"
#include "recorder/plugin/shared.h"
#include "recorder/plugin/warning.h"
#include "recorder/writer/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

enum state { NOT_STARTED, RECORDING, FAILED };

/* NCCL calls finalize only for a context that is not NULL. This one names no communicator. */
#define NO_COMM_CONTEXT ((void *)COMM_SLOTS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum state state;
static unsigned live_comms;
static int interface;
static bool keeps_events, fork_is_handled;

/* The child has none of our threads, and the parent's traces are not its to write. */
static void forget_after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
	warning_reset_after_fork();
	queue_forget();
	comms_forget();
	proxy_forget();
	state = NOT_STARTED;
	live_comms = 0;
	keeps_events = false;
}

static bool start(const struct init_arguments *arguments)
{
	static struct process process;
	bool full;

	settings_read(&process.settings);
	full = process.settings.level == LEVEL_FULL;
	probe_versions(&process.versions, arguments->logger);
	process.interface = interface = arguments->interface;
	level_start(process.settings.level, interface, process.versions.nccl);
	clock_start(!process.settings.system_clock);
	comms_start();
	kernels_start();
	proxy_start();
	if (!fork_is_handled)
		fork_is_handled = pthread_atfork(NULL, NULL, forget_after_fork) == 0;
	if (!fork_is_handled || !queue_create(process.settings.block, full) ||
	    !writer_start(&process)) {
		warn_once("recording nothing: no memory or no thread to be had");
		return false;
	}
	keeps_events = full;
	return true;
}

APART void send_open(const struct comm *comm, const char *name, int nodes, const struct gpu *gpu)
{
	struct open_message *message = queue_reserve(sizeof(*message), ESSENTIAL);

	if (!message)
		return;
	message->tick = clock_tick();
	message->id = comm->id;
	message->rank = comm->rank;
	message->ranks = comm->ranks;
	message->nodes = nodes;
	message->identified = comm->identified;
	snprintf(message->name, sizeof(message->name), "%s", name ? name : "");
	if (gpu)
		message->gpu = *gpu;
	queue_send(&message->head, sizeof(*message), MESSAGE_OPEN, comm->slot, 0);
}

static void *open_comm(const struct init_arguments *arguments, const struct gpu *gpu)
{
	struct comm *comm = comm_open(arguments->id, arguments->rank, arguments->ranks,
				      arguments->interface >= 4);
	int local_ranks = most(arguments->ranks / most(arguments->nodes, 1), 1);

	if (!comm) {
		warn_once("a communicator is not recorded: too many, or no memory");
		return NO_COMM_CONTEXT;
	}
	level_admit(arguments->mask, live_comms++ == 0, local_ranks);
	send_open(comm, arguments->name, arguments->nodes, gpu);
	queue_wake();
	return (void *)comm->context;
}

void *recorder_init(const struct init_arguments *arguments)
{
	void *context = NO_COMM_CONTEXT;
	int saved_errno = errno;
	struct gpu gpu;

	probe_gpu(&gpu);
	pthread_mutex_lock(&lock);
	warning_set_logger(arguments->logger);
	if (state == NOT_STARTED)
		RELEASE(state, start(arguments) ? RECORDING : FAILED);
	if (state == RECORDING)
		context = open_comm(arguments, &gpu);
	else
		POKE(*arguments->mask, 0);
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
	return context;
}

void recorder_identify(struct comm *comm, const struct identity_fields *identity, int rank)
{
	if (LIKELY(comm->identified))
		return;
	comm->identified = true;
	comm->id = identity->comm_id;
	comm->rank = rank;
	send_open(comm, identity->name, 0, NULL);
}

static void send_close(const struct comm *comm)
{
	struct time_message *message = queue_reserve(sizeof(*message), ESSENTIAL);

	if (!message)
		return;
	message->tick = clock_tick();
	queue_send(&message->head, sizeof(*message), MESSAGE_CLOSE, comm->slot, 0);
}

void recorder_finalize(const void *context)
{
	struct comm *comm;

	pthread_mutex_lock(&lock);
	comm = comm_of_context(context);
	if (comm) {
		comm_close(comm);
		send_close(comm);
	}
	/* Workers often leave by _exit() right after this. */
	if (comm && --live_comms == 0) {
		writer_flush(false);
		warning_set_logger(NULL);
	}
	pthread_mutex_unlock(&lock);
}

static __attribute__((destructor)) void flush_at_exit(void)
{
	if (ACQUIRE(state) != RECORDING)
		return;
	warning_set_logger(NULL);
	writer_flush(true);
}

int recorder_interface(void)
{
	return interface;
}

bool recorder_keeps_events(void)
{
	return keeps_events;
}
