/*
 * The one limit on what all tracing may cost. Sources share it equally, and so do the accounts of
 * one source. Whoever has an account says what it has cost, and switches off while it rests.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "bpf/shared.h"
#include "model/emitter.h"
#include "session/allowance.h"
#include "session/estimate.h"

#define DEFAULT_BUDGET 0.2

struct budget {
	const struct emitter *emitter; /* for the time */
	double limit;		       /* a share of `capacity`; 0 is no limit */
	double capacity;	       /* the share of one CPU that the scope can get */

	/* Anyone may add CPU time that no account pays for. */
	uint64_t unreported_cost;
	uint64_t unreported_target_cost; /* what has been added to the scope's own */

	/* Of all counts by stack: the hits that have been read, and those whose stack has yet to
	 * come. */
	uint64_t collected_hits, withheld_hits;
	VEC(struct account *) accounts;
};

/* Start with the first group set and the rest zero. */
struct account {
	struct budget *budget;
	const void *source;
	/* Emits what has been counted, multiplied by `factor`. */
	void (*flush)(void *owner, uint64_t time, double factor);
	void *owner;
	uint64_t window;      /* over which the limit holds; 0 for BUDGET_WINDOW */
	bool counts_by_stack; /* so some of its counts can come late */
	bool counts_time;     /* so its counts grow with time, and not with its hits */

	struct allowance allowance;
	struct estimate estimate;
	struct cost_meter charged; /* as of the last account_charge_meter() */
	uint64_t flushed_hits;	   /* the budget's collected ones, as of the last flush */
	bool is_open;		   /* from the first count until a pause, rests included */
	bool is_running;	   /* its owner clears this when a rest begins */
	bool is_flush_due;
};

bool budget_parse(const char *percent, double *limit, struct error *error);
/* Flushes each account; one whose rest cannot be judged yet, when that is over. */
void budget_flush(struct budget *budget, uint64_t time);
/* The counts so far are gone. */
void budget_reset(struct budget *budget);
/* Ends all rests: a new scope does not pay the debts of the old one. */
void budget_forgive(struct budget *budget);
/* Shows a cost, without charging it to any account. */
void budget_show(struct budget *budget, struct cost cost);

/* An account has its share between these two. */
void account_join(struct account *account);
void account_leave(struct account *account);
double account_share(const struct account *account);

/* Accounts for the time up to `now`, and decides whether to rest. */
void account_charge(struct account *account, uint64_t now, struct cost cost);
/* The same, for what BPF programs have added to their meter. Returns that. */
uint64_t account_charge_meter(struct account *account, const struct cost_meter *meter,
			      uint64_t hooking);
/* Has the programs wake us before the account can be overdrawn. */
void account_set_alarm(const struct account *account, struct cost_meter *meter);
/* When it must next be charged, which is at once if its alarm has rung or its share has changed. */
uint64_t account_deadline(const struct account *account, const struct cost_meter *meter);
/* Counting has begun, or a rest is over. */
void account_run(struct account *account, uint64_t now);
/* Counting has stopped for another reason than the budget. Such time is not made up for. */
void account_pause(struct account *account);
