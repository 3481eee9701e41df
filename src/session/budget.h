/*
 * The one limit on what all tracing may cost. Sources share it equally, and so do the accounts of
 * one source. Whoever has an account says what it has cost, and switches off while it rests.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "model/emitter.h"

#define DEFAULT_BUDGET 0.2

/*
 * Keeps one account's cost to a share of one CPU, by running it in slices when it costs more. It
 * grows with time and shrinks with cost; tracing rests when it has run out.
 */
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

struct budget {
	const struct emitter *emitter; /* for the time */
	double limit;		       /* a share of one CPU; 0 is no limit */
	uint64_t unreported_cost;      /* anyone may add CPU time that no account pays for */
	VEC(struct account *) accounts;
};

/* Start with the first group set and the rest zero. */
struct account {
	struct budget *budget;
	const void *source;
	/* Emits what has been counted, multiplied by `factor`. */
	void (*flush)(void *owner, uint64_t time, double factor);
	void *owner;

	struct allowance allowance;
	bool is_open;	 /* from the first count until a pause, rests included */
	bool is_running; /* its owner clears this when a rest begins */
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

bool budget_parse(const char *percent, double *limit, struct error *error);
/* Flushes each account, unless its slice waits for a rest to be scaled by. */
void budget_flush(struct budget *budget, uint64_t time);

/* An account has its share between these two. */
void account_join(struct account *account);
void account_leave(struct account *account);
double account_share(const struct account *account);

/* Accounts for the time up to `now`, and decides whether to rest. */
void account_charge(struct account *account, uint64_t now, uint64_t cost);
/* Counting has begun; or a rest is over, so that the slice before it can be scaled. */
void account_run(struct account *account, uint64_t now);
/* Counting has stopped for another reason than the budget. Such time is not made up for. */
void account_pause(struct account *account);
