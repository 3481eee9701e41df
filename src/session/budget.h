/*
 * The one limit on what all tracing may cost. Sources share it equally, and so do the accounts of
 * one source. Whoever has an account says what it has cost, and switches off while it rests.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "model/emitter.h"
#include "session/allowance.h"

#define DEFAULT_BUDGET 0.2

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
