/* Whether tracing should be running, and what the user is told about it. */
#pragma once

#include "sources/ftrace/trace_state.h"

#define NOTHING_LIMITS                                                                             \
	"without a root, a filter or chosen processes, tracing would cover the whole kernel"

/* Whether a root, a filter or the scope keeps these settings from tracing everything. */
bool tracing_is_limited(const struct tracing *tracing, const struct trace_settings *settings);
bool tracing_should_run(const struct tracing *tracing);
/* Why the kernel cannot give us this tracer; NULL if it can, or if that is not known yet. */
const char *tracing_obstacle(const struct tracing *tracing, enum ftrace_tracer tracer);
/* Emits the status, if it has changed. */
void tracing_publish(struct tracing *tracing, uint64_t time);
