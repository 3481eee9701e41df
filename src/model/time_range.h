/* Cuts a stream of events down to what happened after `from`, and up to `to`. */
#pragma once

#include "model/event.h"

/* Start with the first group set and the rest zero. */
struct time_range {
	uint64_t from, to;
	event_handler *handle;
	void *context;

	uint64_t last_tick; /* whether in the range or not */
	bool has_sums;	    /* since then */
	/* Several seconds whose counts are summed as one, and that an end of the range falls in. */
	uint64_t coarse_start, coarse_end;
};

/* An event_handler whose context is the range. */
bool time_range_apply(void *context, const struct event *event);
