#include "base/bounded_call.h"

#include "base/alloc.h"
#include "base/worker.h"

#include <string.h>
#include <unistd.h>

#define PATIENCE SECOND

/* A thread. Those that are idle stay, and there is one unless calls overlap or get stuck. */
struct runner {
	pthread_cond_t has_work, has_finished;
	struct bounded_call *call; /* NULL while it is idle */
	pid_t tid;
	bool is_finished, is_stuck;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct runner runners[MOST_BOUNDED_CALLS];
static size_t runner_count;

static void discard(struct bounded_call *call)
{
	if (call->discard)
		call->discard(call);
}

static void *run_calls(void *argument)
{
	struct runner *runner = argument;

	pthread_mutex_lock(&lock);
	runner->tid = gettid();
	for (;;) {
		while (!runner->call || runner->is_finished)
			pthread_cond_wait(&runner->has_work, &lock);

		struct bounded_call *call = runner->call;
		pthread_mutex_unlock(&lock);
		call->work(call);
		pthread_mutex_lock(&lock);
		if (!runner->is_stuck) {
			runner->is_finished = true;
			pthread_cond_signal(&runner->has_finished);
			continue;
		}
		/* Closing what it has opened can get stuck too. */
		pthread_mutex_unlock(&lock);
		discard(call);
		pthread_mutex_lock(&lock);
		free(call);
		runner->call = NULL;
		runner->is_stuck = false;
	}
	return NULL;
}

static bool is_stuck_on(uint64_t cause)
{
	for (size_t i = 0; i < runner_count; i++)
		if (runners[i].is_stuck && runners[i].call->cause == cause)
			return true;
	return false;
}

static struct runner *find_idle_runner(void)
{
	for (size_t i = 0; i < runner_count; i++)
		if (!runners[i].call)
			return &runners[i];
	if (runner_count == MOST_BOUNDED_CALLS)
		return NULL;

	struct runner *runner = &runners[runner_count];
	pthread_t thread;

	*runner = (struct runner){ .has_work = PTHREAD_COND_INITIALIZER,
				   .has_finished = PTHREAD_COND_INITIALIZER };
	if (thread_try(&thread, "bounded-call", run_calls, runner))
		return NULL;
	pthread_detach(thread);
	runner_count++;
	return runner;
}

static bool wait_for(struct runner *runner)
{
	struct sleep_watch watch = { 0 };

	while (!runner->is_finished) {
		uint64_t next = clock_now() + SLEEP_WATCH_INTERVAL;

		if (pthread_cond_clockwait(
			    &runner->has_finished, &lock, CLOCK_MONOTONIC,
			    &(struct timespec){ (time_t)(next / SECOND), (long)(next % SECOND) }) &&
		    !runner->is_finished && sleep_watch_look(&watch, runner->tid) >= PATIENCE &&
		    (!runner->call->may_leave || runner->call->may_leave(runner->call)))
			return false;
	}
	return true;
}

bool bounded_call_run(struct bounded_call *call, size_t size)
{
	pthread_mutex_lock(&lock);

	bool is_hopeless = is_stuck_on(call->cause);
	struct runner *runner = is_hopeless ? NULL : find_idle_runner();
	if (!runner) {
		is_hopeless |= runner_count == MOST_BOUNDED_CALLS;
		pthread_mutex_unlock(&lock);
		/* A fork storm can use up every PID. */
		if (is_hopeless)
			discard(call);
		else
			call->work(call);
		return !is_hopeless;
	}
	runner->call = xmemdup(call, size);
	pthread_cond_signal(&runner->has_work);

	bool is_finished = wait_for(runner);
	runner->is_stuck = !is_finished;
	if (is_finished) {
		memcpy(call, runner->call, size);
		free(runner->call);
		runner->call = NULL;
		runner->is_finished = false;
	}
	pthread_mutex_unlock(&lock);
	return is_finished;
}

bool bounded_call_is_stuck_on(uint64_t cause)
{
	pthread_mutex_lock(&lock);

	bool is_stuck = is_stuck_on(cause);
	pthread_mutex_unlock(&lock);
	return is_stuck;
}

unsigned bounded_call_count_stuck(void)
{
	unsigned count = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < runner_count; i++)
		count += runners[i].is_stuck;
	pthread_mutex_unlock(&lock);
	return count;
}
