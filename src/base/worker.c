#include "base/worker.h"

#include "base/file.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

struct worker {
	const char *name;
	struct mailbox inbox, *results;
	struct job stop;
	pthread_t thread;
	bool started;
};

void mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
}

void mailbox_post(struct mailbox *mailbox, struct job *job)
{
	job->next = NULL;
	pthread_mutex_lock(&mailbox->lock);
	if (mailbox->last) {
		mailbox->last->next = job;
	} else {
		mailbox->first = job;
		file_signal(mailbox->fd);
	}
	mailbox->last = job;
	pthread_mutex_unlock(&mailbox->lock);
}

static struct job *mailbox_take_all(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);

	struct job *jobs = mailbox->first;
	if (jobs)
		file_clear_signal(mailbox->fd);
	mailbox->first = mailbox->last = NULL;
	pthread_mutex_unlock(&mailbox->lock);
	return jobs;
}

void mailbox_deliver(struct mailbox *mailbox)
{
	for (struct job *job = mailbox_take_all(mailbox), *next; job; job = next) {
		next = job->next;
		job->done(job);
	}
}

void mailbox_destroy(struct mailbox *mailbox)
{
	file_close(&mailbox->fd);
	pthread_mutex_destroy(&mailbox->lock);
}

static void *worker_run(void *argument)
{
	struct worker *worker = argument;

	for (;;) {
		poll(&(struct pollfd){ .fd = worker->inbox.fd, .events = POLLIN }, 1, -1);
		for (struct job *job = mailbox_take_all(&worker->inbox), *next; job; job = next) {
			if (job == &worker->stop)
				return NULL;
			next = job->next;
			job->work(job);
			mailbox_post(worker->results, job);
		}
	}
}

struct worker *worker_create(const char *name, struct mailbox *results)
{
	struct worker *worker = NEW(struct worker);

	worker->name = name;
	worker->results = results;
	mailbox_init(&worker->inbox);
	return worker;
}

/* Returns 0 or an errno. */
static int try_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };
	sigset_t blocked, before;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);

	int failure = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!failure)
		pthread_setname_np(*thread, name);
	return failure;
}

void worker_submit(struct worker *worker, struct job *job)
{
	worker->started =
		worker->started || !try_thread(&worker->thread, worker->name, worker_run, worker);
	/* A fork storm can use up every PID. Slow is better than dead. */
	if (!worker->started)
		job->work(job);
	mailbox_post(worker->started ? &worker->inbox : worker->results, job);
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	if (worker->started) {
		mailbox_post(&worker->inbox, &worker->stop);
		pthread_join(worker->thread, NULL);
	}
	mailbox_destroy(&worker->inbox);
	free(worker);
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;
	int failure = try_thread(&thread, name, run, argument);

	if (failure) {
		fprintf(stderr,
			"functop: cannot start a thread: %s; see `ulimit -u` and the cgroup's "
			"pids.max\n",
			strerror(failure));
		abort();
	}
	return thread;
}
