#include "base/jobs.h"

#include "base/bounded_call.h"
#include "base/foreign_file.h"

#include <poll.h>

#define RETRY_INTERVAL (5 * SECOND)
enum {
	MOST_LEFT_BEHIND = 16
};

struct running_queue {
	const struct job_queue *kind;
	struct worker *worker;
	unsigned unfinished;
	bool is_stuck;
};

struct queued_job {
	struct job job;
	struct jobs *jobs;
	struct running_queue *queue;
	struct job_plan plan;
	uint64_t cpu_time;
	bool is_put_off, is_left_behind, is_given_up;
};

static bool have_stayed;

void jobs_init(struct jobs *jobs, void (*complain)(void *context, const char *text), void *context)
{
	*jobs = (struct jobs){ .complain = complain, .context = context };
	mailbox_init(&jobs->mailbox);
}

void jobs_free(struct jobs *jobs)
{
	vec_foreach(queue, &jobs->queues) {
		worker_destroy((*queue)->worker);
		free(*queue);
	}
	vec_free(&jobs->queues);
	vec_free(&jobs->put_off);
	mailbox_destroy(&jobs->mailbox);
}

static void complain(const struct jobs *jobs, char *text)
{
	jobs->complain(jobs->context, text);
	free(text);
}

/* Once one file has cost a thread, the others on its file system must not. */
static void run_job(struct job *started)
{
	struct queued_job *job = (struct queued_job *)started;

	job->is_put_off = job->plan.file.path &&
			  (job->jobs->left_behind || bounded_call_count_stuck()) &&
			  !foreign_answers(job->plan.file.fd);
	if (job->is_put_off)
		return;

	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	job->plan.work(job->plan.data);
	job->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void give_up(struct queued_job *job)
{
	if (job->is_given_up)
		return;
	job->is_given_up = true;
	complain(job->jobs, xasprintf("cannot read %s: " NOT_ANSWERING, job->plan.file.path));
	if (job->plan.file.give_up)
		job->plan.file.give_up(job->plan.owner, job->plan.data);
}

static void finish_job(struct job *done)
{
	struct queued_job *job = (struct queued_job *)done;

	if (job->is_left_behind) {
		job->jobs->left_behind--;
	} else {
		job->queue->unfinished--;
		job->queue->is_stuck = false;
	}
	job->is_left_behind = false;
	if (job->is_put_off) {
		vec_push(&job->jobs->put_off, job);
		give_up(job);
		return;
	}
	if (job->plan.cpu_time)
		*job->plan.cpu_time += job->cpu_time;
	if (job->plan.finish)
		job->plan.finish(job->plan.owner, job->plan.data);
	free(job->plan.data);
	free(job);
}

static void enqueue(struct queued_job *job)
{
	job->queue->unfinished++;
	worker_submit(job->queue->worker, &job->job);
}

static struct running_queue *find_queue(const struct jobs *jobs, const struct job_queue *kind)
{
	vec_foreach(queue, &jobs->queues)
		if ((*queue)->kind == kind)
			return *queue;
	return NULL;
}

void jobs_submit(struct jobs *jobs, const struct job_queue *queue, struct job_plan plan)
{
	struct queued_job job = {
		{ .work = run_job, .done = finish_job }, jobs, find_queue(jobs, queue), .plan = plan
	};

	if (!job.queue) {
		job.queue = NEW(struct running_queue);
		job.queue->kind = queue;
		job.queue->worker = worker_create(queue->thread_name, &jobs->mailbox);
		vec_push(&jobs->queues, job.queue);
	}
	enqueue(xmemdup(&job, sizeof(job)));
}

static bool is_worth_waiting_for(const struct running_queue *queue)
{
	return queue->unfinished && !queue->is_stuck;
}

bool jobs_are_pending(const struct jobs *jobs, const struct job_queue *queue)
{
	vec_foreach(each, &jobs->queues)
		if ((!queue || (*each)->kind == queue) && is_worth_waiting_for(*each))
			return true;
	return false;
}

bool jobs_are_pending_for(const struct jobs *jobs, const char *purpose)
{
	vec_foreach(each, &jobs->queues)
		if (!strcmp((*each)->kind->purpose ?: "", purpose) && is_worth_waiting_for(*each))
			return true;
	return false;
}

bool jobs_are_stuck(const struct jobs *jobs, const struct job_queue *queue)
{
	const struct running_queue *running = find_queue(jobs, queue);

	return running && running->is_stuck;
}

static void look_at_queue(struct jobs *jobs, struct running_queue *queue)
{
	struct queued_job *job =
		(struct queued_job *)worker_stuck_job(queue->worker, queue->kind->patience);

	if (!job)
		return;
	/* Counted first, since the next thread looks at the count as soon as it starts. */
	if (jobs->left_behind++ < MOST_LEFT_BEHIND && job->plan.file.path &&
	    worker_leave_behind(queue->worker, &job->job)) {
		job->is_left_behind = true;
		queue->unfinished--;
	} else {
		jobs->left_behind--;
		complain(jobs, xasprintf("%s cannot go on until a file system or a process answers",
					 queue->kind->purpose));
		queue->is_stuck = true;
	}
	if (job->plan.file.path)
		give_up(job);
}

/* Returns by when it must be called again. */
static uint64_t look_for_stuck_jobs(struct jobs *jobs)
{
	if (!jobs_are_pending(jobs, NULL) && !jobs->put_off.count)
		return NEVER;

	uint64_t now = clock_now();
	if (now < jobs->next_look)
		return jobs->next_look;
	/* By index, since giving up may submit to a new queue. */
	for (size_t i = 0; i < jobs->queues.count; i++)
		if (jobs->queues.items[i]->kind->patience &&
		    is_worth_waiting_for(jobs->queues.items[i]))
			look_at_queue(jobs, jobs->queues.items[i]);
	if (now >= jobs->next_retry && !jobs->are_abandoned && !jobs->is_closing) {
		vec_foreach(job, &jobs->put_off)
			enqueue(*job);
		jobs->put_off.count = 0;
		jobs->next_retry = now + RETRY_INTERVAL;
	}
	return jobs->next_look = now + SLEEP_WATCH_INTERVAL;
}

bool jobs_serve(struct jobs *jobs, uint64_t deadline, int other)
{
	struct pollfd waits[] = { { jobs->mailbox.fd, POLLIN, 0 }, { other, POLLIN, 0 } };
	uint64_t next_look = look_for_stuck_jobs(jobs);

	poll(waits, ARRAY_SIZE(waits), clock_poll_timeout(MIN(deadline, next_look)));
	mailbox_deliver(&jobs->mailbox);
	return waits[1].revents;
}

void jobs_drain(struct jobs *jobs)
{
	for (jobs->are_abandoned = true; jobs_are_pending(jobs, NULL);)
		jobs_serve(jobs, NEVER, -1);
}

bool jobs_must_stay(const struct jobs *jobs)
{
	vec_foreach(queue, &jobs->queues)
		have_stayed |= (*queue)->is_stuck;
	have_stayed = have_stayed || jobs->left_behind || jobs->put_off.count ||
		      bounded_call_count_stuck() || !foreign_all_answer();
	return have_stayed;
}

bool jobs_have_stayed(void)
{
	return have_stayed;
}
