/*
 * Slow work for a thread that must not wait. Each kind runs on a thread of its own, and one that is
 * stuck on someone's file is left behind. Only the owning thread may touch this, unless noted.
 */
#pragma once

#include "base/vec.h"
#include "base/worker.h"

#include <stdatomic.h>

#define PATIENCE_WITH_A_FILE (2 * SECOND)
/* Attaching and detaching sleep in the kernel too. */
#define PATIENCE_WITH_THE_KERNEL (10 * SECOND)

/* A kind of work, defined once as a constant. Its jobs run in order, and behind no other kind. */
struct job_queue {
	const char *thread_name;
	uint64_t patience;   /* a job that sleeps this long is stuck; 0 always waits for it */
	const char *purpose; /* what cannot go on then, such as "reading symbols" */
};

/* The file that a job reads. The job must share nothing with others, since they may overtake it. */
struct job_file {
	const char *path; /* must last as long as the job */
	int fd;		  /* or -1 */
	/* Runs on the owning thread if the file does not answer. `finish` may still follow. */
	void (*give_up)(void *owner, void *data);
};

/* `work` is not given the owner, so that it cannot read what the owning thread is changing. */
struct job_plan {
	void *data; /* is freed after `finish` */
	void (*work)(void *data);
	void *owner;
	void (*finish)(void *owner, void *data); /* may be NULL */
	struct job_file file;			 /* only for a job that can be left behind */
	uint64_t *cpu_time; /* of the owner: that of the work is added; or NULL */
};

struct jobs {
	struct mailbox mailbox;
	atomic_bool are_abandoned; /* any thread: work that only improves names is skipped */
	bool is_closing;	   /* so files that did not answer are not tried again */

	void (*complain)(void *context, const char *text);
	void *context;
	VEC(struct running_queue *) queues;
	/* These jobs have been given up on, and no queue counts them. */
	atomic_uint left_behind;
	VEC(struct queued_job *) put_off;
	uint64_t next_look, next_retry;
};

/* `complain` tells the user of work that is stuck. */
void jobs_init(struct jobs *jobs, void (*complain)(void *context, const char *text), void *context);
void jobs_free(struct jobs *jobs);
void jobs_submit(struct jobs *jobs, const struct job_queue *queue, struct job_plan plan);

/* Whether the queue, or any queue if that is NULL, has jobs that are worth waiting for. */
bool jobs_are_pending(const struct jobs *jobs, const struct job_queue *queue);
/* The same for all queues with this purpose. */
bool jobs_are_pending_for(const struct jobs *jobs, const char *purpose);
/* Whether it is held up by a job that those behind it cannot do without. */
bool jobs_are_stuck(const struct jobs *jobs, const struct job_queue *queue);

/*
 * Waits for mail, until `deadline` at most, and handles it. Returns whether the wait was ended by
 * `other`, a descriptor that may be -1.
 */
bool jobs_serve(struct jobs *jobs, uint64_t deadline, int other);
/* Abandons the pending jobs, and waits for them. */
void jobs_drain(struct jobs *jobs);

/* Whether nothing may be freed or closed, since something is stuck. The program must then end by
 * foreign_exit(). */
bool jobs_must_stay(const struct jobs *jobs);
bool jobs_have_stayed(void);
