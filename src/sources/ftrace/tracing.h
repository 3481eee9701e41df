/* Decides what ftrace should be doing, from the settings, the scope, the budget and what it has
 * seen. */
#pragma once

#include "session/allowance.h"
#include "sources/cpu/sampling.h"
#include "sources/ftrace/trace_driver.h"

struct tracing {
	struct core *core;
	struct sampling *sampling;
	struct trace_driver driver;
	struct trace_settings settings;
	struct trace_settings *proposed; /* waiting for the lists that it is checked against */
	bool wants_list, lists_are_stale;
	struct error load_problem; /* why the lists cannot be loaded, or empty */

	/* One generation: a run under the same settings, whose counts add up. */
	struct trace_intake *intake;
	uint32_t generation;
	bool needs_restart, has_started, was_interrupted, was_narrowed, was_sliced;
	char *failure;
	enum trace_mode failed_mode; /* the last one that the kernel did not have */

	bool needs_unhook, is_recording, is_stopping, reads_text;
	bool is_wide; /* every function is hooked */
	size_t hooked_count, learned_when_hooked;
	u32_vec new_pids;
	u32_vec confined; /* the only processes to trace, if the roots were reached from user code
			   */
	struct status companion; /* of the roots in user code; owns its strings */

	uint64_t suspended_since; /* or 0 */
	int let_go_signal; /* any thread may wait for it: suspended, and with no claim left */

	struct budget budget;
	bool is_accounting, is_in_rest;
	uint64_t unreported_cost, next_poll, next_heartbeat, next_watch;
	struct error leftovers;
};

void tracing_init(struct tracing *tracing, struct core *core, struct sampling *sampling);
void tracing_free(struct tracing *tracing);

/* The settings with one change, checked against the kernel if its lists are loaded. */
bool tracing_try(const struct tracing *tracing, enum setting setting, const char *text,
		 struct trace_settings *result, const char **untraceable, struct error *error);
/* Changes take effect at the next tracing_update(), together or not at all. */
void tracing_request(struct tracing *tracing, enum setting setting, const char *text);
/* Why the kernel cannot give us a graph, or the flat tracer; NULL if it can, or if that is not
 * known yet. */
const char *tracing_obstacle(const struct tracing *tracing, enum ftrace_tracer tracer);
/* For the roots that have just been requested. Takes over the list. */
void tracing_confine(struct tracing *tracing, u32_vec pids);
/* Its part of the budget, while other sources use some too. */
void tracing_share_budget(struct tracing *tracing, double share);
/* Starts loading the lists of functions. Returns whether they are there. */
bool tracing_load_lists(struct tracing *tracing);
/* The scope has gained a process that the kernel does not know of; or, with 0, has been replaced.
 */
void tracing_follow_scope(struct tracing *tracing, uint32_t joined_pid);

/* To be called after anything has happened, and again by the time that it returns. */
uint64_t tracing_update(struct tracing *tracing);
/* For between long jobs on the model thread, which the guardian would take for a stall. */
void tracing_keep_alive(struct tracing *tracing);
/* Emits what has been counted. Returns the CPU time that tracing has taken since the last call. */
uint64_t tracing_report(struct tracing *tracing, uint64_t time);
void tracing_forget_counts(struct tracing *tracing);
/* Whether the kernel has caught up with the settings. */
bool tracing_is_settled(const struct tracing *tracing);
