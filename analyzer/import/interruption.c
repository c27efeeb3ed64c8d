#include "analyzer/import/interruption.h"

#include <signal.h>

bool uninterrupted(GError **error)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	static sigset_t held;
	static bool holding;
	sigset_t pending;

	for (size_t i = 0; !holding && i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction action;

		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
			sigaddset(&held, numbers[i]);
	}
	if (!holding) {
		/* Past a limit on file size, the write then fails like one to a full disk. */
		signal(SIGXFSZ, SIG_IGN);
		pthread_sigmask(SIG_BLOCK, &held, NULL);
	}
	holding = true;
	sigpending(&pending);
	sigandset(&pending, &pending, &held);
	return sigisemptyset(&pending) || fail(error, "interrupted; nothing was written");
}
