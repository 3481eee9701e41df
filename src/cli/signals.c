#include "cli/signals.h"

#include "base/alloc.h"
#include "base/descriptors.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void add_unless_ignored(sigset_t *set, int signal)
{
	struct sigaction action;

	if (!sigaction(signal, NULL, &action) && action.sa_handler != SIG_IGN)
		sigaddset(set, signal);
}

int signals_capture(bool with_terminal)
{
	static const int fatal[] = { SIGHUP,	SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM,
				     SIGVTALRM, SIGPROF, SIGXCPU, SIGIO,   SIGPWR,
				     SIGSTKFLT, SIGTRAP, SIGSYS };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		add_unless_ignored(&set, fatal[i]);
	for (int realtime = SIGRTMIN; realtime <= SIGRTMAX; realtime++)
		add_unless_ignored(&set, realtime);
	/* A shell ignores SIGINT for its background jobs, and scripts stop a recording with it
	 * anyway. */
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	add_unless_ignored(&set, SIGTSTP);
	if (with_terminal) {
		sigaddset(&set, SIGWINCH);
		sigaddset(&set, SIGCONT);
	}
	/* The write that would raise them reports the failure instead. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* If it were ignored, no exit status could be collected. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return descriptor_required(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

void signals_heed(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(number, SIG_DFL);
}

int signals_next(int signals, bool *from_terminal)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	*from_terminal = info.ssi_code == SI_KERNEL;
	return (int)info.ssi_signo;
}

int signals_interrupt(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}
