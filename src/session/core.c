#include "session/core.h"

#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/foreign_file.h"

#include <poll.h>

#define PATIENCE_WITH_A_FILE (2 * SECOND)
/* Attaching and detaching sleep in the kernel too. */
#define PATIENCE_WITH_A_WORKER (10 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)
enum {
	MOST_LEFT_BEHIND = 16
};

static bool has_stayed;

void core_init(struct core *core, const struct engine_config *config, event_handler *handle,
	       void *context)
{
	static const char *const names[WORKER_COUNT] = {
		"loader",	 "kallsyms",	   "dwarf",    "download", "perf-control",
		"probe-control", "ftrace-control", "listings", "files"
	};

	core->config = config;
	core->origin = core->end = NEVER;
	core->emitter = (struct emitter){ .handle = handle, .context = context };
	mailbox_init(&core->mailbox);
	for (size_t i = 0; i < WORKER_COUNT; i++)
		core->workers[i] = worker_create(names[i], &core->mailbox);
}

void core_free(struct core *core)
{
	for (size_t i = 0; i < WORKER_COUNT; i++)
		worker_destroy(core->workers[i]);
	vec_free(&core->put_off);
	mailbox_destroy(&core->mailbox);
	emitter_free(&core->emitter);
}

/* Once one file has cost a thread, the others on its file system must not. */
static void run_job(struct job *started)
{
	struct core_job *job = (struct core_job *)started;

	job->is_put_off = job->file.path &&
			  (job->core->left_behind || bounded_call_count_stuck()) &&
			  !foreign_answers(job->file.fd);
	if (!job->is_put_off)
		job->work(job);
}

static void give_up(struct core_job *job)
{
	if (job->is_given_up)
		return;
	job->is_given_up = true;
	core_say(job->core, MESSAGE_PROBLEM, "cannot read %s: " NOT_ANSWERING, job->file.path);
	if (job->file.give_up)
		job->file.give_up(job);
}

static void finish_job(struct job *done)
{
	struct core_job *job = (struct core_job *)done;
	struct core *core = job->core;

	if (job->is_left_behind) {
		core->left_behind--;
	} else {
		core->jobs[job->worker]--;
		core->is_stuck[job->worker] = false;
	}
	job->is_left_behind = false;
	if (job->is_put_off) {
		vec_push(&core->put_off, job);
		give_up(job);
		return;
	}
	if (job->finish)
		job->finish(job);
	free(job);
}

static void queue(struct core_job *job)
{
	job->core->jobs[job->worker]++;
	worker_submit(job->core->workers[job->worker], &job->job);
}

void core_submit_reading(struct core *core, enum worker_id worker, void *job,
			 void (*work)(void *job), void (*finish)(void *job), struct job_file file)
{
	*(struct core_job *)job = (struct core_job){
		{ .work = run_job, .done = finish_job }, core, worker, work, finish, .file = file
	};
	queue(job);
}

void core_submit(struct core *core, enum worker_id worker, void *job, void (*work)(void *job),
		 void (*finish)(void *job))
{
	core_submit_reading(core, worker, job, work, finish, (struct job_file){ 0 });
}

static void look_at_worker(struct core *core, enum worker_id id)
{
	bool reads_files = id == WORKER_LOADER || id == WORKER_DWARF || id == WORKER_LISTINGS;
	struct core_job *job = (struct core_job *)worker_stuck_job(
		core->workers[id], reads_files ? PATIENCE_WITH_A_FILE : PATIENCE_WITH_A_WORKER);

	if (!job)
		return;
	/* Counted first, since the next thread looks at the count as soon as it starts. */
	if (core->left_behind++ < MOST_LEFT_BEHIND && job->file.path &&
	    worker_leave_behind(core->workers[id], &job->job)) {
		job->is_left_behind = true;
		core->jobs[id]--;
	} else {
		core->left_behind--;
		core_say(core, MESSAGE_PROBLEM,
			 "%s cannot go on until a file system or a process answers",
			 id == WORKER_PROBES ? "changes to probes" : "reading symbols");
		core->is_stuck[id] = true;
	}
	if (job->file.path)
		give_up(job);
}

uint64_t core_watch_jobs(struct core *core)
{
	/* Not those that put the kernel's state back, or save: they are always waited for. */
	static const enum worker_id watched[] = {
		WORKER_LOADER,	 WORKER_KALLSYMS, WORKER_DWARF,
		WORKER_DOWNLOAD, WORKER_PROBES,	  WORKER_LISTINGS
	};

	if (!core_has_jobs(core) && !core->put_off.count)
		return NEVER;

	uint64_t now = clock_now();
	if (now < core->next_look)
		return core->next_look;
	for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
		if (core_is_busy(core, watched[i]))
			look_at_worker(core, watched[i]);
	if (now >= core->next_retry && !core->abandoned && core->end == NEVER) {
		vec_foreach(job, &core->put_off)
			queue(*job);
		core->put_off.count = 0;
		core->next_retry = now + RETRY_INTERVAL;
	}
	return core->next_look = now + SLEEP_WATCH_INTERVAL;
}

bool core_is_busy(const struct core *core, enum worker_id worker)
{
	return core->jobs[worker] && !core->is_stuck[worker];
}

bool core_has_jobs(const struct core *core)
{
	for (enum worker_id worker = 0; worker < WORKER_COUNT; worker++)
		if (core_is_busy(core, worker))
			return true;
	return false;
}

void core_drain(struct core *core)
{
	for (core->abandoned = true; core_has_jobs(core); mailbox_deliver(&core->mailbox))
		poll(&(struct pollfd){ core->mailbox.fd, POLLIN, 0 }, 1,
		     clock_poll_timeout(core_watch_jobs(core)));
}

bool core_must_stay(const struct core *core)
{
	for (enum worker_id worker = 0; worker < WORKER_COUNT; worker++)
		has_stayed |= core->is_stuck[worker];
	has_stayed = has_stayed || core->left_behind || core->put_off.count ||
		     bounded_call_count_stuck() || !foreign_all_answer();
	return has_stayed;
}

bool core_has_stayed(void)
{
	return has_stayed;
}

uint64_t core_time(const struct core *core, uint64_t clock)
{
	clock = MIN(clock, core->end);
	return clock > core->origin ? clock - core->origin : 1;
}

uint64_t core_now(const struct core *core)
{
	return core_time(core, clock_now());
}

void core_status(struct core *core, struct status status)
{
	emit_status(&core->emitter, core_now(core), status);
}

void core_say(struct core *core, enum message_level level, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	emit(&core->emitter,
	     (struct event){ EVENT_MESSAGE, core_now(core), .message = { level, text } });
	free(text);
}

void core_refuse(struct core *core, const struct error *error)
{
	if (!core->is_starting || !error->bad_request)
		core_say(core, MESSAGE_PROBLEM, "%s", error->message);
	else if (!core->rejection.bad_request)
		core->rejection = *error;
}
