/* Whether tracing should be running, and what the user is told about it. */
#pragma once

#include "sources/ftrace/tracing.h"

#define NOTHING_LIMITS                                                                             \
	"without a root, a filter or chosen processes, tracing would cover the whole kernel"

/* Whether a root, a filter or the scope keeps these settings from tracing everything. */
bool tracing_is_limited(const struct tracing *tracing, const struct trace_settings *settings);
bool tracing_should_run(const struct tracing *tracing);
/* Says how the roots in user code are doing, and emits the status of both. */
void tracing_set_companion(struct tracing *tracing, const struct status *status, uint64_t time);
/* Emits the status, if it has changed. */
void tracing_publish(struct tracing *tracing);
