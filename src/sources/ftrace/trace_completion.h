/* What the prompts of ftrace's settings offer. */
#pragma once

#include "session/offers.h"
#include "sources/ftrace/trace_state.h"

void trace_complete(struct tracing *tracing, enum setting setting, struct offers *offers);
