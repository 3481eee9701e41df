#include "session/core.h"

#include "base/bounded_call.h"
#include "bpf_host/kernel_lookup.h"
const struct job_queue core_queues[WORKER_COUNT] = {
	{ .thread_name = "perf-control" },
	{ "probe-control", PATIENCE_WITH_THE_KERNEL, "changes to probes" },
	{ .thread_name = "ftrace-control" },
	{ .thread_name = "files" },
};

static void complain(void *core, const char *text)
{
	core_say(core, MESSAGE_PROBLEM, "%s", text);
}

static void refuse(void *core, const struct error *error)
{
	core_refuse(core, error);
}

void core_init(struct core *core, const struct engine_config *config, event_handler *handle,
	       void *context)
{
	core->config = config;
	core->emitter = (struct emitter){ handle, context, NEVER, .end = NEVER };
	core->resolving = (struct resolve_context){
		&core->jobs,
		&core->emitter,
		&config->paths,
		refuse,
		core,
		.kernel_lookup = { kernel_lookup_open, kernel_lookup_learn, kernel_lookup_close }
	};
	jobs_init(&core->jobs, complain, core);
}

void core_free(struct core *core)
{
	jobs_free(&core->jobs);
	emitter_free(&core->emitter);
}

static void finish_job(UNUSED void *core, void *job)
{
	((struct core_job *)job)->finish(job);
}

void core_submit(struct core *core, enum worker_id worker, void *job, void (*work)(void *job),
		 void (*finish)(void *job))
{
	*(struct core_job *)job = (struct core_job){ core, finish };
	jobs_submit(&core->jobs, &core_queues[worker],
		    (struct job_plan){ job, work, core, .finish = finish ? finish_job : NULL });
}

bool core_is_busy(const struct core *core, enum worker_id worker)
{
	return jobs_are_pending(&core->jobs, &core_queues[worker]);
}

uint64_t core_time(const struct core *core, uint64_t clock)
{
	return emitter_time(&core->emitter, clock);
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
