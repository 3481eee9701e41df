/*
 * How threads talk. A job is the first member of a larger struct. A worker runs its `work`, then
 * posts it to a mailbox, whose owner runs its `done`. Whoever holds the job owns all of it.
 */
#pragma once

#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>

struct job {
	struct job *next;
	void (*work)(struct job *job);
	void (*done)(struct job *job); /* must free the job */
};

struct mailbox {
	pthread_mutex_t lock;
	struct job *first, *last;
	int fd; /* readable while there is mail */
};

void mailbox_init(struct mailbox *mailbox);
void mailbox_post(struct mailbox *mailbox, struct job *job);
/* Runs `done` of the jobs that are waiting now, oldest first. */
void mailbox_deliver(struct mailbox *mailbox);
void mailbox_destroy(struct mailbox *mailbox);

/* Runs jobs in order on a thread that starts with the first one. */
struct worker *worker_create(const char *name, struct mailbox *results);
void worker_submit(struct worker *worker, struct job *job);
/* The job whose thread has been asleep for `time`, or NULL. See sleep_watch_look(). */
struct job *worker_stuck_job(struct worker *worker, uint64_t time);
/* Has a new thread go on with the jobs behind that one, which is still posted if it ever ends. */
bool worker_leave_behind(struct worker *worker, const struct job *job);
/* Finishes the submitted jobs first, except those left behind. */
void worker_destroy(struct worker *worker);

/* Starts a named thread that takes no signal but its own faults. Aborts if it cannot. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
/* The same, but returns 0 or an errno. */
int thread_try(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

#define SLEEP_WATCH_INTERVAL (250 * MILLISECOND)

/* Tells a thread that is stuck in one call from one that is busy or waits for a CPU. Start zeroed.
 */
struct sleep_watch {
	uint64_t wakings, asleep;
};

/* For how long it has not woken up. Each look counts as SLEEP_WATCH_INTERVAL. */
uint64_t sleep_watch_look(struct sleep_watch *watch, pid_t tid);
