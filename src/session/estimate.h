/*
 * What was missed in the rests between slices of tracing, judged by the slices on both sides of
 * each. Work is measured in any unit that grows with the calls, such as what their probes cost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start with the first group set and the rest zero. */
struct estimate {
	uint64_t window; /* a rate is taken over about this long */
	/* The most work that a nanosecond has room for, if the work slows the target; else 0. */
	double capacity;

	double seen, missed; /* since the last factor was taken */
	double whole,
		uncertain; /* since the last reset: both of those, and what more there may be */
	double slice_work, rate_before;
	uint64_t slice_length, rest_length; /* of the present slice, and of the rest before it */
	bool is_steady;			    /* the slices around the last rest agreed */
};

void estimate_add_slice(struct estimate *estimate, uint64_t elapsed, double work);
/* `recent_rate` is that of the last window, should a long slice end here. */
void estimate_add_rest(struct estimate *estimate, uint64_t elapsed, double recent_rate);
/* No slice will follow the present rest, if there is one. */
void estimate_end(struct estimate *estimate);
/* What to multiply the counts since the last call by: exactly 1 if there was no rest. */
double estimate_take_factor(struct estimate *estimate);
/* Whether the truth may be so much higher that the scaled counts are only lower bounds. */
bool estimate_is_too_low(const struct estimate *estimate);
void estimate_reset(struct estimate *estimate);
