/* Checks what the user asks of ftrace against the kernel's lists, and then takes or refuses it. */
#pragma once

#include "sources/ftrace/trace_state.h"

/* Starts loading the lists of functions. Returns whether they are there. */
bool tracing_load_lists(struct tracing *tracing);
/* Loads them again if a module has come or gone. */
void tracing_check_lists(struct tracing *tracing);

/* The settings with one change, checked against the kernel if its lists are loaded. */
bool tracing_try(const struct tracing *tracing, enum setting setting, const char *text,
		 struct trace_settings *result, const char **untraceable, struct error *error);
/* Changes are proposed, and then take effect together or not at all. */
void tracing_propose(struct tracing *tracing, enum setting setting, const char *text);
/* Leaves the proposal as it is while the lists are on their way. */
void tracing_consider_proposal(struct tracing *tracing);
void tracing_discard_proposal(struct tracing *tracing);
/* For the roots that have just been proposed. Takes over the list. */
void tracing_confine(struct tracing *tracing, u32_vec pids);
