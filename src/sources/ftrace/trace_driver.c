#include "sources/ftrace/trace_driver.h"

#include "base/clock.h"
#include "base/file.h"
#include "linux/tracefs.h"

#include <unistd.h>

static const struct job_queue ftrace_queue = { .thread_name = "ftrace-control" };

/* The worker changes only its own copy of the driver. */
struct step_job {
	struct trace_driver copy;
	struct ftrace_plan plan;
	struct trace_intake *intake;
	struct step_outcome outcome;
};

static bool load(struct trace_driver *driver, struct error *error)
{
	int tracefs = tracefs_open(error);
	struct ftrace_functions functions = { 0 };
	bool loaded = tracefs >= 0 && ftrace_check_support(tracefs, TRACER_FUNCTION, error) &&
		      ftrace_functions_load(&functions, tracefs, error);

	if (loaded) {
		driver->is_loaded = true;
		driver->functions = functions;
		ftrace_check_support(tracefs, TRACER_GRAPH, &driver->graph_problem);
	}
	file_close(&tracefs);
	return loaded;
}

static bool claim(struct trace_driver *driver, enum ftrace_tracer tracer, struct error *error)
{
	int tracefs = tracefs_open(error);

	if (tracefs < 0)
		return false;

	bool has_addresses = kernel_addresses_visible(),
	     has_pages = trace_layout_read(&driver->layout, tracefs, tracer) &&
			 !faccessat(tracefs, "per_cpu/cpu0/trace_pipe_raw", R_OK, AT_EACCESS);
	file_close(&tracefs);
	driver->claim = ftrace_claim(tracer, !has_addresses || !has_pages, error);
	if (!driver->claim)
		return false;
	driver->layout.page_size = driver->claim->as_text ? 0 : trace_page_size(driver->claim);
	driver->meter = has_addresses ? ftrace_meter_open() : NULL;
	return true;
}

static bool hook(struct step_job *job, struct error *error)
{
	struct trace_driver *driver = &job->copy;

	driver->is_hooked = ftrace_hook(driver->claim, &driver->functions, &job->intake->settings,
					&job->plan, error);
	if (driver->is_hooked)
		driver->pipes = ftrace_pipes_open(driver->claim, driver->layout.page_size,
						  &driver->session->jobs.mailbox, trace_intake_add,
						  job->intake, error);
	job->outcome.finished = clock_now();
	if (!driver->pipes || !ftrace_set(driver->claim, "tracing_on", "1", error))
		return false;
	control_watch_start(&driver->watch, driver->claim->tracefs, driver->claim->prefix,
			    driver->claim->tracer == TRACER_GRAPH);
	return true;
}

static bool unhook(struct step_job *job, struct error *error)
{
	struct trace_driver *driver = &job->copy;
	bool stopped = ftrace_set(driver->claim, "tracing_on", "0", error);

	job->outcome.finished = clock_now();
	ftrace_pipes_close(driver->pipes);
	control_watch_free(&driver->watch);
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
		return load(driver, error);
	case DRIVER_CLAIM:
		return claim(driver, trace_settings_tracer(&job->intake->settings), error);
	case DRIVER_HOOK:
		return hook(job, error);
	case DRIVER_REHOOK:
		return ftrace_rehook(driver->claim, &driver->functions, &job->plan, error);
	case DRIVER_ADD_PIDS:
		return ftrace_add_pids(driver->claim, &job->plan, error);
	case DRIVER_WATCH:
		if (driver->meter && ftrace_meter_misses_a_cpu(driver->meter))
			driver->meter = ftrace_meter_open() ?: driver->meter;
		return ftrace_is_alone(driver->claim, error) &&
		       control_watch_check(&driver->watch, driver->claim->tracefs, error);
	case DRIVER_UNHOOK:
		return unhook(job, error);
	default:
		ftrace_meter_close(driver->meter);
		driver->meter = NULL;
		driver->claim = NULL;
		return ftrace_release(released, error);
	}
}

static void run_step(void *data)
{
	struct step_job *job = data;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	job->outcome.failed = !perform(job, &job->outcome.error);
	job->outcome.cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	if (!job->outcome.finished)
		job->outcome.finished = clock_now();
}

static void finish_step(void *owner, void *data)
{
	struct trace_driver *driver = owner;
	struct step_job *job = data;

	if (driver->functions.text != job->copy.functions.text)
		ftrace_functions_free(&driver->functions);
	if (driver->meter != job->copy.meter)
		ftrace_meter_close(driver->meter);
	*driver = job->copy;
	text_list_free(&job->plan.hooks);
	vec_free(&job->plan.pids);
	driver->on_step(driver->context, &job->outcome);
}

void trace_driver_run(struct trace_driver *driver, enum trace_step step, struct ftrace_plan plan,
		      struct trace_intake *intake)
{
	struct step_job *job = NEW(struct step_job);

	*job = (struct step_job){ *driver, plan, intake, .outcome.step = step };
	driver->is_busy = true;
	driver->step = step;
	if (step == DRIVER_RELEASE) {
		driver->claim = NULL;
		driver->meter = NULL;
	}
	jobs_submit(&driver->session->jobs, &ftrace_queue,
		    (struct job_plan){ job, run_step, driver, .finish = finish_step });
}
