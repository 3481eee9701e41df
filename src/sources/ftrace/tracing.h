/* Decides what ftrace should be doing, from the settings, the scope, the budget and what it sees.
 */
#pragma once

#include "sources/ftrace/trace_state.h"

void tracing_init(struct tracing *tracing, struct session *session);
void tracing_free(struct tracing *tracing);
/* Starts the counts from zero, and gives a tracer that has failed another try. */
void tracing_restart(struct tracing *tracing);
/* To be called after anything has happened, and again by the time that it returns. */
uint64_t tracing_update(struct tracing *tracing);
