#include "recorder/plugin/level.h"

#include "recorder/launcher.h"
#include "recorder/plugin/abi.h"
#include "recorder/plugin/comms.h"
#include "recorder/plugin/shared.h"

#include <string.h>
#include <sys/statvfs.h>

/* Kernel events make each rank's proxy create one of these in /dev/shm for each communicator. */
#define PROXY_POOL_SIZE (UINT64_C(36) << 20)

static const char no_gpu_times[] = "NCCL before 2.27 gives no GPU times";
static const char merged_proxy_ops[] = "kernel events can kill the proxy thread of NCCL 2.27";
static const char no_shared_memory[] =
	"/dev/shm has too little room for the pools that NCCL needs for kernel events";
static const char grouped_broadcasts[] =
	"after a group of broadcasts from several roots, kernel events make ncclCommDestroy hang; "
	"NCCL_ALLGATHERV_ENABLE=0 on all ranks avoids that";

static struct {
	enum level level;
	int interface;
	bool guarded;
	int *mask;
	const char *fallback;
	const char *wanted_fallback; /* waits for the end of a group */
	uint32_t hazardous_group;
	bool saw_capture;
	bool fears_broadcasts;
} guard;

static void fall_back(const char *reason)
{
	POKE(guard.level, LEVEL_NET);
	RELEASE(guard.fallback, reason);
}

void level_start(enum level requested, int interface, int nccl_version)
{
	const char *allgatherv = setting("NCCL_ALLGATHERV_ENABLE");

	memset(&guard, 0, sizeof(guard));
	guard.interface = interface;
	guard.guarded = requested == LEVEL_AUTO;
	guard.level = guard.guarded ? LEVEL_TIMED : requested;
	guard.fears_broadcasts = (nccl_version == 0 || nccl_version >= 22902) &&
				 !(allgatherv && strcmp(allgatherv, "0") == 0);
	if (interface < 4 && guard.level == LEVEL_TIMED)
		fall_back(no_gpu_times);
	else if (guard.guarded && (nccl_version ? nccl_version / 100 == 227 : interface == 4))
		fall_back(merged_proxy_ops);
}

enum level level_now(void)
{
	return PEEK(guard.level);
}

bool level_has_kernels(void)
{
	return level_now() >= LEVEL_TIMED && guard.interface >= 4;
}

const char *level_fallback(void)
{
	return ACQUIRE(guard.fallback);
}

static int mask_now(void)
{
	static const int known[] = { [2] = 0x3f, 0xff, 0xff, 0xfff, 0x7fff };
	enum level level = level_now();
	int mask = EVENT_GROUP | EVENT_COLL | EVENT_P2P | EVENT_GROUP_API | EVENT_COLL_API |
		   EVENT_P2P_API | EVENT_KERNEL_LAUNCH | EVENT_CE_COLL;

	if (level >= LEVEL_NET)
		mask |= EVENT_PROXY_OP | EVENT_PROXY_STEP;
	if (level >= LEVEL_TIMED)
		mask |= EVENT_KERNEL_CH;
	return (level == LEVEL_FULL ? ~0 : mask) & known[guard.interface];
}

static bool shared_memory_has_room(int local_ranks)
{
	struct statvfs shm;

	return statvfs("/dev/shm", &shm) == 0 &&
	       (shm.f_blocks == 0 ||
		(uint64_t)shm.f_bavail * shm.f_frsize >= PROXY_POOL_SIZE * local_ranks);
}

static void stop_kernel_events(const char *reason)
{
	fall_back(reason);
	__atomic_and_fetch(ACQUIRE(guard.mask), ~EVENT_KERNEL_CH, __ATOMIC_RELAXED);
}

void level_admit(int *mask, bool first, int local_ranks)
{
	if (guard.guarded && level_has_kernels() && !shared_memory_has_room(local_ranks)) {
		/* NCCL reads the mask before it reports a call, so the end of the new
		 * communicator's first group would be too late. */
		if (first)
			fall_back(no_shared_memory);
		else if (!PEEK(guard.saw_capture) && !comms_have_open_group())
			stop_kernel_events(no_shared_memory);
		else
			POKE(guard.wanted_fallback, no_shared_memory);
	}
	/* NCCL passes one address to every init. Writing again could undo a fallback. */
	if (!first && mask == PEEK(guard.mask))
		return;
	POKE(*mask, mask_now());
	RELEASE(guard.mask, mask);
}

void level_saw_capture(void)
{
	POKE(guard.saw_capture, true);
}

/* Where broadcasts have events of their own, they do not take the path that does the harm. */
void level_saw_launched_broadcast(void)
{
	if (PEEK(guard.fears_broadcasts))
		POKE(guard.fears_broadcasts, false);
}

bool level_fears_broadcasts(void)
{
	return PEEK(guard.fears_broadcasts);
}

void level_saw_grouped_broadcasts(uint32_t group)
{
	POKE(guard.hazardous_group, group);
}

void level_group_ends(uint32_t group)
{
	const char *reason = PEEK(guard.hazardous_group) == group ? grouped_broadcasts
								  : PEEK(guard.wanted_fallback);

	if (UNLIKELY(reason) && guard.guarded && level_has_kernels() && !PEEK(guard.saw_capture))
		stop_kernel_events(reason);
}
