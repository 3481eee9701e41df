#include "engine/core.h"

#include "base/clock.h"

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
	mailbox_destroy(&core->mailbox);
	emitter_free(&core->emitter);
}

static void run_job(struct job *job)
{
	((struct core_job *)job)->work(job);
}

static void finish_job(struct job *done)
{
	struct core_job *job = (struct core_job *)done;

	job->core->jobs[job->worker]--;
	if (job->finish)
		job->finish(job);
	free(job);
}

void core_submit(struct core *core, enum worker_id worker, void *job, void (*work)(void *job),
		 void (*finish)(void *job))
{
	*(struct core_job *)job = (struct core_job){
		{ .work = run_job, .done = finish_job }, core, worker, work, finish
	};
	core->jobs[worker]++;
	worker_submit(core->workers[worker], job);
}

bool core_has_jobs(const struct core *core)
{
	for (size_t i = 0; i < WORKER_COUNT; i++)
		if (core->jobs[i])
			return true;
	return false;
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
