/* Steers ftrace by the settings, the scope, the budget and what it has seen. */
#pragma once

#include "sources/ftrace/trace_state.h"

/* The kernel's lists of functions and of symbols. */
bool tracing_has_lists(const struct tracing *tracing);
/* Starts loading them. Returns whether they are there. */
bool tracing_load_lists(struct tracing *tracing);
/* For its driver. */
void tracing_on_step(void *context, const struct step_outcome *outcome);
/* To be called after anything has happened, and again by the time that it returns. */
uint64_t tracing_steer(struct tracing *tracing);
