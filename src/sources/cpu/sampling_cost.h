/* What sampling adds to the CPU time of the scope. */
#pragma once

#include "session/scope_usage.h"

/* Start with `session` set and the rest zero. */
struct sampling_cost {
	struct session *session;
	uint64_t per_sample; /* 0 until it has been measured */
	bool is_calibrating;
	uint64_t samples, links, reading_time; /* of the scope, that have been accounted for */
	uint32_t set_serial;
	uint64_t timer_excess, next_reading; /* of that set */
};

/* Whenever the sampler has been replaced. It may be NULL. */
void sampling_cost_follow(struct sampling_cost *cost, const struct perf_set *sampler);
/* Before the sampler is closed, and now and then with `can_wait`. */
void sampling_cost_read_timers(struct sampling_cost *cost, const struct perf_set *sampler,
			       bool can_wait);
/* In nanoseconds; a typical one until it has been measured. */
uint64_t sampling_cost_of_one(const struct sampling_cost *cost);
/* Each sample since the last call stands for `period` nanoseconds, or for no time if that is 0. */
void sampling_cost_report(struct sampling_cost *cost, const struct perf_set *sampler,
			  uint64_t period);
