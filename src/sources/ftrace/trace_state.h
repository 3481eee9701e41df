/* All that the parts of the ftrace source share. */
#pragma once

#include "session/scope_watch.h"
#include "sources/ftrace/trace_driver.h"

struct tracing {
	struct session *session;
	struct trace_driver driver;
	struct trace_settings settings;
	struct trace_settings proposed; /* waiting for the lists that it is checked against */
	bool has_proposal, wants_list, lists_are_stale;
	struct error load_problem; /* why the lists cannot be loaded, or empty */

	/* One generation: a run under the same settings and budget, whose counts add up. */
	struct trace_intake *intake;
	uint32_t generation;
	double budget_limit;
	bool needs_restart, has_started, was_interrupted, was_sliced;
	char *failure;
	enum trace_mode failed_mode; /* the last one that the kernel did not have */

	bool needs_unhook;
	bool is_wide; /* every function is hooked */
	size_t hooked_count, learned_when_hooked;
	u32_vec new_pids;
	uint64_t last_join; /* when a process last joined other than by a fork; 0 since a reset */
	u32_vec confined;   /* the only processes to trace, for roots reached from user code */
	struct status companion; /* of the roots in user code; owns its strings */

	struct account account; /* has a share of the budget only while it is open */
	bool is_in_rest;
	uint64_t suspended_since; /* or 0 */
	uint64_t next_poll, next_heartbeat, next_watch;
};
