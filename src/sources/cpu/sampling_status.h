/* The event's rate, and what the header and the reports say of the event. */
#pragma once

#include "linux/perf_open.h"
#include "session/session.h"

/* The rate for a scope; 0 if the event is not sampled at a rate. */
uint32_t sampling_rate(const struct event_spec *spec, const struct perf_support *support,
		       const struct scope *scope, uint32_t asked);
/* Of an event that is running. The caller frees the summary. */
struct status sampling_status(const struct event_spec *spec, const struct perf_support *support,
			      uint32_t rate);
