/*
 * Keeps the cost of tracing to a share of one CPU, by running it in slices when it costs more.
 * An allowance grows with time and shrinks with cost; tracing rests when it has run out.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct allowance {
	double share;  /* 0 is no limit */
	double credit; /* in nanoseconds of CPU time */
	uint64_t updated;
	bool resting; /* the decision: tracing should be off now */

	/* The stretch of time that has not been reported yet. */
	uint64_t traced, skipped;
	uint64_t slice_length; /* of the current or last slice */
	bool sliced;	       /* a rest came just before the current slice */
};

void allowance_init(struct allowance *allowance, double share, uint64_t now);
/* Accounts for the time since the last update, in which tracing was or was not running. */
void allowance_update(struct allowance *allowance, uint64_t now, bool was_tracing, uint64_t cost);
/*
 * Whether to report the counts now. A slice waits for the rest after it, so that it can be
 * scaled by a measured factor.
 */
bool allowance_can_report(const struct allowance *allowance);
/* What to multiply the counts since the last report by: exactly 1 if there was no rest. */
double allowance_take_factor(struct allowance *allowance);
