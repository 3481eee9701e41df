/*
 * Whether the samples of timers by CPU stand for all the time that the scope has used. A tick also
 * fires the timeouts that are nearly due, so short work that follows one can lie between two ticks
 * every time.
 */
#pragma once

#include "session/scope_usage.h"

/* Start with `usage` set and the rest zero. Times are in nanoseconds. */
struct coverage {
	struct scope_usage *usage;
	struct usage_totals seen;
	double used;
	double suspected, unexplained; /* missed: before the switches were counted, and since */
};

void coverage_restart(struct coverage *coverage);
/* Once for each report. Returns whether so much is missing that the shares may be skewed. */
bool coverage_is_low(struct coverage *coverage, uint64_t period, uint64_t sample_cost);
