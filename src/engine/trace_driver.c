#include "engine/trace_driver.h"

#include "base/clock.h"
#include "base/file.h"
#include "source/tracefs.h"

/* The worker changes only its own copy of the driver. */
struct step_job {
	struct core_job job;
	struct trace_driver *driver, copy;
	enum ftrace_tracer tracer;
	struct ftrace_plan plan;
	struct trace_intake *intake;
	struct step_outcome outcome;
};

static bool load(struct trace_driver *driver, enum ftrace_tracer tracer, struct error *error)
{
	int tracefs = tracefs_open(error);

	driver->is_loaded = tracefs >= 0 && ftrace_check_support(tracefs, TRACER_FUNCTION, error) &&
			    ftrace_functions_load(&driver->functions, tracefs, error);
	if (tracefs >= 0 && !ftrace_check_support(tracefs, TRACER_GRAPH, &driver->graph_problem) &&
	    tracer == TRACER_GRAPH)
		*error = driver->graph_problem;
	file_close(&tracefs);
	return driver->is_loaded;
}

static bool claim(struct trace_driver *driver, enum ftrace_tracer tracer, struct error *error)
{
	driver->claim = ftrace_claim(tracer, error);
	if (!driver->claim || driver->claim->as_text)
		return driver->claim;
	driver->meter = ftrace_meter_open();
	return trace_layout_read(&driver->layout, driver->claim, error);
}

static bool hook(struct step_job *job, struct error *error)
{
	struct trace_driver *driver = &job->copy;

	driver->is_hooked = ftrace_hook(driver->claim, &driver->functions, &job->plan, error);
	if (driver->is_hooked)
		driver->pipes = ftrace_pipes_open(driver->claim, driver->layout.page_size,
						  &driver->core->mailbox, trace_intake_add,
						  job->intake, error);
	job->outcome.finished = clock_now();
	return driver->pipes && ftrace_record(driver->claim, true, error);
}

static bool unhook(struct step_job *job, struct error *error)
{
	struct trace_driver *driver = &job->copy;
	bool stopped = ftrace_record(driver->claim, false, error);

	job->outcome.finished = clock_now();
	ftrace_pipes_close(driver->pipes);
	driver->pipes = NULL;
	driver->is_hooked = false;
	return ftrace_unhook(driver->claim, error) && stopped;
}

static bool perform(struct step_job *job, struct error *error)
{
	struct trace_driver *driver = &job->copy;
	struct ftrace_claim *released = driver->claim;

	switch (job->outcome.step) {
	case DRIVER_LOAD:
		return load(driver, job->tracer, error);
	case DRIVER_CLAIM:
		return claim(driver, job->tracer, error);
	case DRIVER_HOOK:
		return hook(job, error);
	case DRIVER_REHOOK:
		return ftrace_rehook(driver->claim, &driver->functions, &job->plan, error);
	case DRIVER_ADD_PIDS:
		return ftrace_add_pids(driver->claim, &job->plan, error);
	case DRIVER_UNHOOK:
		return unhook(job, error);
	default:
		ftrace_meter_close(driver->meter);
		driver->meter = NULL;
		driver->claim = NULL;
		return ftrace_release(released, error);
	}
}

static void run_step(void *argument)
{
	struct step_job *job = argument;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	job->outcome.failed = !perform(job, &job->outcome.error);
	job->outcome.cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	if (!job->outcome.finished)
		job->outcome.finished = clock_now();
}

static void finish_step(void *argument)
{
	struct step_job *job = argument;
	struct trace_driver *driver = job->driver;

	*driver = job->copy;
	ftrace_plan_free(&job->plan);
	driver->on_step(driver->context, &job->outcome);
}

void trace_driver_run(struct trace_driver *driver, enum trace_step step, enum ftrace_tracer tracer,
		      struct ftrace_plan plan, struct trace_intake *intake)
{
	struct step_job *job = NEW(struct step_job);

	*job = (struct step_job){ .driver = driver,
				  .copy = *driver,
				  .tracer = tracer,
				  .plan = plan,
				  .intake = intake,
				  .outcome.step = step };
	driver->is_busy = true;
	if (step == DRIVER_RELEASE) {
		driver->claim = NULL;
		driver->meter = NULL;
	}
	core_submit(driver->core, WORKER_FTRACE, job, run_step, finish_step);
}
