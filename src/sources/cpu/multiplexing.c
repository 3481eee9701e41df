#include "sources/cpu/multiplexing.h"

#include "base/clock.h"
#include "session/scope_usage.h"

/* The events are read one after another, so a short stretch proves nothing. */
#define SHORTEST_STRETCH (100 * MILLISECOND)
enum {
	LEAST_RUNNING_PERCENT = 90
};

void multiplexing_check(struct multiplexing *multiplexing, const struct perf_set *set,
			bool can_wait)
{
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (can_wait && clock_now() < multiplexing->next_reading)
		return;

	struct perf_values now = perf_set_times(set), before = { 0 };
	if (set->serial == multiplexing->set_serial)
		before = multiplexing->judged;
	multiplexing->next_reading = measurement_due(began, 0);

	/* Threads that have gone take their times with them, from both sums. */
	int64_t enabled = (int64_t)(now.time_enabled - before.time_enabled);
	int64_t missed = enabled - (int64_t)(now.time_running - before.time_running);
	if (enabled >= 0 && enabled < (int64_t)SHORTEST_STRETCH)
		return;
	multiplexing->was_seen |=
		enabled > 0 && missed > enabled / 100 * (100 - LEAST_RUNNING_PERCENT);
	multiplexing->set_serial = set->serial;
	multiplexing->judged = now;
}
