/*
 * How threads talk. A job is the first member of a larger struct. A worker runs its `work`, then
 * posts it to a mailbox, whose owner runs its `done`. Whoever holds the job owns all of it.
 */
#pragma once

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
/* Finishes the submitted jobs first. Takes NULL. */
void worker_destroy(struct worker *worker);

/* Starts a named thread that takes no signal but its own faults. Aborts if it cannot. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
