#include "base/fatal.h"

#include "base/clock.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* No thread blocks it. */
#define STOP_SIGNAL SIGABRT
#define PATIENCE (5 * SECOND)

enum {
	/* Enough to cover a line of progress. */
	LINE_WIDTH = 70
};

static struct {
	rescuer *run;
	void *context;
} rescuers[RESCUE_COUNT];
static pthread_mutex_t hold = PTHREAD_MUTEX_INITIALIZER; /* also for `rescuers` */
static _Thread_local bool is_holding, is_exiting;
static atomic_flag has_begun = ATOMIC_FLAG_INIT;
static atomic_uint stopped_threads;

void fatal_hold(void)
{
	pthread_mutex_lock(&hold);
	is_holding = true;
}

void fatal_release(void)
{
	is_holding = false;
	pthread_mutex_unlock(&hold);
}

void fatal_set_rescuer(enum rescue rescue, rescuer *run, void *context)
{
	fatal_hold();
	rescuers[rescue].run = run;
	rescuers[rescue].context = context;
	fatal_release();
}

static void block_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
}

static _Noreturn void stop_for_good(UNUSED int signal)
{
	block_signals();
	stopped_threads++;
	for (;;)
		pause();
}

/* The folder has a link for each thread, and two more. Listing it would take memory. */
bool fatal_is_alone(void)
{
	struct stat threads;

	return stat("/proc/self/task", &threads) || threads.st_nlink <= stopped_threads + 3;
}

/* Each signal goes to a thread that does not block it, and so has not stopped yet. */
static void stop_other_threads(void)
{
	sigaction(STOP_SIGNAL, &(struct sigaction){ .sa_handler = stop_for_good }, NULL);
	for (uint64_t deadline = clock_now() + PATIENCE;
	     !fatal_is_alone() && clock_now() < deadline; clock_sleep(MILLISECOND))
		kill(getpid(), STOP_SIGNAL);
}

void fatal_write(int fd, const char *bytes, size_t size)
{
	if (poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, (int)(PATIENCE / MILLISECOND)) > 0) {
		UNUSED ssize_t written = write(fd, bytes, size);
	}
}

static void rescue(enum rescue which)
{
	if (rescuers[which].run)
		rescuers[which].run(rescuers[which].context);
}

void fatal_exit(const char *format, ...)
{
	char cause[200], line[sizeof(cause) + sizeof("functop: \n")];
	struct timespec deadline;
	va_list arguments;

	/* A rescuer has broken its rule. */
	if (is_exiting)
		_exit(EXIT_FAILURE);
	if (is_holding)
		fatal_release();
	if (atomic_flag_test_and_set(&has_begun))
		stop_for_good(0);
	is_exiting = true;
	block_signals();

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += (time_t)(PATIENCE / SECOND);

	/* If not, a write to the recording is stuck, and there is no telling how far it has got. */
	bool has_hold = !pthread_mutex_timedlock(&hold, &deadline);
	stop_other_threads();
	if (has_hold)
		rescue(RESCUE_RECORDING);
	rescue(RESCUE_TERMINAL);
	fatal_write(STDERR_FILENO, line,
		    (size_t)snprintf(line, sizeof(line), "functop: %-*s\n",
				     isatty(STDERR_FILENO) ? LINE_WIDTH : 0, cause));
	rescue(RESCUE_PROCESSES);
	_exit(EXIT_FAILURE);
}

void fatal_out_of_memory(void)
{
	struct rlimit space = { RLIM_INFINITY, 0 }, data = space;

	getrlimit(RLIMIT_AS, &space);
	getrlimit(RLIMIT_DATA, &data);

	unsigned long long least = MIN(space.rlim_cur, data.rlim_cur);
	if (least == RLIM_INFINITY)
		fatal_exit("out of memory");
	fatal_exit("out of memory, with `ulimit -%c` at %llu kB; raise that limit",
		   least == space.rlim_cur ? 'v' : 'd', least / 1024);
}
