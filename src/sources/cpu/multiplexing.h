/* Whether a counter runs all the time. With more events than counters, the kernel has them take
 * turns. */
#pragma once

#include "linux/perf_set.h"

/* Start with all zero. */
struct multiplexing {
	bool was_seen;
	uint32_t set_serial;
	struct perf_values judged; /* the times of that set, as far as they have been judged */
	uint64_t next_reading;
};

/* Now and then with `can_wait`, and before the set is closed. */
void multiplexing_check(struct multiplexing *multiplexing, const struct perf_set *set,
			bool can_wait);
