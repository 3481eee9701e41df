/* Carries out changes to ftrace on its worker, one step at a time, and knows what state it is in.
 */
#pragma once

#include "sources/ftrace/ftrace_control.h"
#include "sources/ftrace/ftrace_meter.h"
#include "sources/ftrace/ftrace_rivals.h"
#include "sources/ftrace/trace_intake.h"

enum trace_step {
	DRIVER_LOAD, /* the list of functions */
	DRIVER_CLAIM,
	DRIVER_HOOK,
	DRIVER_REHOOK,
	DRIVER_ADD_PIDS,
	DRIVER_WATCH, /* fails if someone else has taken to our controls */
	DRIVER_UNHOOK,
	DRIVER_RELEASE,
};

struct step_outcome {
	enum trace_step step;
	bool failed;
	struct error error;
	uint64_t finished; /* CLOCK_MONOTONIC; for DRIVER_HOOK and DRIVER_UNHOOK, when recording
			      began or ended */
	uint64_t cpu_time;
};

/* Start with the first group set and the rest zero. */
struct trace_driver {
	struct session *session;
	void (*on_step)(void *context, const struct step_outcome *outcome);
	void *context;

	bool is_busy, is_loaded, is_hooked;
	enum trace_step step;	    /* while it is busy */
	struct error graph_problem; /* once loaded: why there can be no graph, or empty */
	struct ftrace_functions functions;
	struct ftrace_claim *claim;
	struct ftrace_meter *meter; /* may be NULL */
	struct trace_layout layout;
	struct ftrace_pipes *pipes;
	struct control_watch watch;
};

/* Takes over the plan. The intake has the settings, and must last as long as the step. */
void trace_driver_run(struct trace_driver *driver, enum trace_step step, struct ftrace_plan plan,
		      struct trace_intake *intake);
