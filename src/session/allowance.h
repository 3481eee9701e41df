/* Keeps a cost to a share of one CPU over any window of time, by having it rest. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

#define BUDGET_WINDOW (100 * MILLISECOND)
enum {
	WINDOW_PARTS = 10
};

/* CPU time, in nanoseconds. */
struct cost {
	uint64_t hits;	    /* of probes and hooks */
	uint64_t on_target; /* the part of `hits` that fell on the scope */
	uint64_t hooking;   /* of putting them in and taking them out */
	uint64_t count;	    /* not a time: how many hits there were in the scope */
};

/* Start with the first group set and the rest zero. */
struct allowance {
	double share; /* 0 is no limit */
	uint64_t window, updated;

	bool resting;			/* the decision: tracing should be off now */
	uint64_t decided;		/* when that last changed */
	double parts[WINDOW_PARTS + 1]; /* the hits of the window, which ends within one of these */
	double debt;			/* all cost beyond the share, which a rest must pay off */
};

/* Accounts for the time since the last update, and decides whether to rest. */
void allowance_update(struct allowance *allowance, uint64_t now, struct cost cost);
/* What hits have cost in the last window. */
double allowance_spent(const struct allowance *allowance);
/* What they may still cost in it. */
double allowance_room(const struct allowance *allowance);
uint64_t allowance_end_of_rest(const struct allowance *allowance);
/* What has overdrawn it has been dealt with in another way, so there is no need to rest. */
void allowance_forgive(struct allowance *allowance);
