#include "base/worker.h"

#include "base/fatal.h"
#include "base/file.h"
#include "base/map.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A worker's thread. One that has been left behind frees this itself. */
struct hand {
	struct worker *worker;
	pthread_t thread;
	pid_t tid;
	struct job *job;
};

struct worker {
	const char *name;
	struct mailbox *results;
	struct sleep_watch watch;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_news;
	struct job *first, *last;
	struct hand *hand;
	bool is_stopping;
};

void mailbox_init(struct mailbox *mailbox)
{
	*mailbox =
		(struct mailbox){ .lock = PTHREAD_MUTEX_INITIALIZER, .fd = file_create_signal() };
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

void mailbox_deliver(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);

	struct job *job = mailbox->first;
	if (job)
		file_clear_signal(mailbox->fd);
	mailbox->first = mailbox->last = NULL;
	pthread_mutex_unlock(&mailbox->lock);
	for (struct job *next; job; job = next) {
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
	struct hand *hand = argument;
	struct worker *worker = hand->worker;

	pthread_mutex_lock(&worker->lock);
	hand->tid = gettid();
	while (worker->first || !worker->is_stopping) {
		struct job *job = hand->job = worker->first;

		if (!job) {
			pthread_cond_wait(&worker->has_news, &worker->lock);
			continue;
		}
		worker->first = job->next;
		pthread_mutex_unlock(&worker->lock);
		job->work(job);
		pthread_mutex_lock(&worker->lock);
		hand->job = NULL;
		if (worker->hand != hand) {
			pthread_mutex_unlock(&worker->lock);
			free(hand);
			mailbox_post(worker->results, job);
			return NULL;
		}
		mailbox_post(worker->results, job);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

struct worker *worker_create(const char *name, struct mailbox *results)
{
	struct worker *worker = NEW(struct worker);

	*worker = (struct worker){ name, results, .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_news = PTHREAD_COND_INITIALIZER };
	return worker;
}

int thread_try(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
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

static bool start_hand(struct worker *worker)
{
	struct hand *hand = NEW(struct hand);

	hand->worker = worker;
	if (thread_try(&hand->thread, worker->name, worker_run, hand)) {
		free(hand);
		return false;
	}
	if (worker->hand)
		pthread_detach(worker->hand->thread);
	worker->hand = hand;
	return true;
}

void worker_submit(struct worker *worker, struct job *job)
{
	pthread_mutex_lock(&worker->lock);

	bool has_thread = worker->hand || start_hand(worker);
	if (has_thread) {
		job->next = NULL;
		*(worker->first ? &worker->last->next : &worker->first) = job;
		worker->last = job;
	}
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->has_news);
	/* A fork storm can use up every PID. Slow is better than dead. */
	if (!has_thread) {
		job->work(job);
		mailbox_post(worker->results, job);
	}
}

struct job *worker_stuck_job(struct worker *worker, uint64_t time)
{
	pthread_mutex_lock(&worker->lock);

	struct job *job = worker->hand ? worker->hand->job : NULL;
	pid_t tid = job ? worker->hand->tid : 0;
	pthread_mutex_unlock(&worker->lock);
	return job && sleep_watch_look(&worker->watch, tid) >= time ? job : NULL;
}

bool worker_leave_behind(struct worker *worker, const struct job *job)
{
	pthread_mutex_lock(&worker->lock);

	bool is_left = worker->hand->job == job && start_hand(worker);
	pthread_mutex_unlock(&worker->lock);
	return is_left;
}

void worker_destroy(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_cond_signal(&worker->has_news);
	pthread_mutex_unlock(&worker->lock);
	if (worker->hand)
		pthread_join(worker->hand->thread, NULL);
	free(worker->hand);
	pthread_cond_destroy(&worker->has_news);
	pthread_mutex_destroy(&worker->lock);
	free(worker);
}

uint64_t sleep_watch_look(struct sleep_watch *watch, pid_t tid)
{
	char *status = file_read(AT_FDCWD, "/proc/self/task/%d/status", tid);
	const char *switches = status ? strstr(status, "\nvoluntary_ctxt_switches:") : NULL;
	uint64_t wakings = hash_text((uint64_t)tid, switches ?: "");
	bool is_same_sleep =
		switches && !strstr(status, "\nState:\tR") && wakings == watch->wakings;

	*watch = (struct sleep_watch){ wakings,
				       is_same_sleep ? watch->asleep + SLEEP_WATCH_INTERVAL : 0 };
	free(status);
	return watch->asleep;
}

/* pthread_create() gives one errno for a lack of memory and of PIDs. */
static bool has_memory_for_a_stack(void)
{
	pthread_attr_t defaults;
	size_t size = 0;

	pthread_attr_init(&defaults);
	pthread_attr_getstacksize(&defaults, &size);
	pthread_attr_destroy(&defaults);
	size += (size_t)getpagesize();

	void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return stack != MAP_FAILED && !munmap(stack, size);
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;
	int failure = thread_try(&thread, name, run, argument);

	if (failure && !has_memory_for_a_stack())
		fatal_out_of_memory();
	if (failure)
		fatal_exit("cannot start a thread: %s; see `ulimit -u` and the cgroup's pids.max",
			   strerror(failure));
	return thread;
}
