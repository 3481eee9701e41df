#include "base/stall.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* Nothing else uses it, and by default it does no harm. */
#define WATCH_SIGNAL SIGURG

static struct {
	bool is_prepared, has_timer;
	timer_t timer;
	int output, nowhere;
	volatile struct stall_watch watch;
	volatile sig_atomic_t is_diverted;
} stall;

/* The write that this interrupts is restarted, and finds another file behind its descriptor. */
static void check(UNUSED int signal)
{
	struct pollfd waits[] = { { stall.watch.fds[0], POLLIN, 0 },
				  { stall.watch.fds[1], POLLIN, 0 } };
	int cause = errno;

	if (clock_now() >= stall.watch.deadline || poll(waits, ARRAY_SIZE(waits), 0) > 0)
		stall.is_diverted = dup2(stall.nowhere, STDOUT_FILENO) >= 0;
	errno = cause;
}

static void prepare(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WATCH_SIGNAL };
	sigset_t set;

	event._sigev_un._tid = gettid();
	stall.is_prepared = true;
	stall.output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	stall.nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	stall.has_timer = stall.output >= 0 && stall.nowhere >= 0 &&
			  !timer_create(CLOCK_MONOTONIC, &event, &stall.timer);
	sigaction(WATCH_SIGNAL, &(struct sigaction){ .sa_handler = check, .sa_flags = SA_RESTART },
		  NULL);
	sigemptyset(&set);
	sigaddset(&set, WATCH_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void set_timer(time_t seconds)
{
	if (stall.has_timer)
		timer_settime(stall.timer, 0,
			      &(struct itimerspec){ { seconds, 0 }, { seconds, 0 } }, NULL);
}

void stall_watch_begin(struct stall_watch watch)
{
	stall.watch = watch;
	if (!stall.is_prepared)
		prepare();
	set_timer(1);
}

bool stall_watch_end(void)
{
	set_timer(0);
	stall.watch = (struct stall_watch){ { -1, -1 }, NEVER };
	if (!stall.is_diverted)
		return false;
	dup2(stall.output, STDOUT_FILENO);
	stall.is_diverted = false;
	return true;
}
