/* Switches a claimed tracer on and off. All of it can take seconds. */
#pragma once

#include "sources/ftrace/trace_settings.h"

struct ftrace_plan {
	text_list hooks; /* patterns; empty for all functions */
	bool whole_system;
	u32_vec pids; /* otherwise, these with their threads and later children */
};

/* Whether nobody else has started a tracer that shares controls with ours. */
bool ftrace_is_alone(const struct ftrace_claim *claim, struct error *error);
/* Sets everything up and hooks the functions, but records nothing yet. The pipes must be closed. */
bool ftrace_hook(const struct ftrace_claim *claim, const struct ftrace_functions *functions,
		 const struct trace_settings *settings, const struct ftrace_plan *plan,
		 struct error *error);
/* Changes to the plan's hooks in one step, while running. Those in both sets miss no call. */
bool ftrace_rehook(const struct ftrace_claim *claim, const struct ftrace_functions *functions,
		   const struct ftrace_plan *plan, struct error *error);
/* Adds the plan's processes to a running tracer that already has some. */
bool ftrace_add_pids(const struct ftrace_claim *claim, const struct ftrace_plan *plan,
		     struct error *error);
/* Takes the hooks, and so their cost, out of the kernel. The pipes must be closed. */
bool ftrace_unhook(const struct ftrace_claim *claim, struct error *error);
