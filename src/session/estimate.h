/*
 * What was missed in the rests between slices of tracing, judged by the slices on both sides of
 * each. Work is measured in any unit that grows with the counts, such as the hits of probes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The end of a slice: its last window or so. */
struct stretch {
	double length, work;
	double delay; /* by which the probes may have held the target back */
};

/* Start with `window` set and the rest zero. */
struct estimate {
	uint64_t window;

	double seen, missed; /* since the last factor was taken */
	/* Since the last reset: both of those, and what more there may be. */
	double whole, uncertain;
	double due_seen, due_missed; /* before the last factor, of the counts that were withheld */
	struct stretch before, after;
	uint64_t rest_length; /* between those two, until it has been judged */
	bool is_steady;	      /* the slices around the last rest agreed */
};

void estimate_add_slice(struct estimate *estimate, struct stretch more);
void estimate_add_rest(struct estimate *estimate, uint64_t elapsed);
/* The rest so far, if there is one, is to be judged by the slice before it alone. */
void estimate_end(struct estimate *estimate);
/*
 * What to multiply the counts since the last call by: exactly 1 if there was no rest. The share
 * `withheld` of them will come only later, and takes its part of the rests along.
 */
double estimate_take_factor(struct estimate *estimate, double withheld);
/* Whether the truth may be so much higher that the scaled counts are only lower bounds. */
bool estimate_is_too_low(const struct estimate *estimate);
void estimate_reset(struct estimate *estimate);
