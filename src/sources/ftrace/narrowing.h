/*
 * Decides which functions to hook below the graph's roots.
 *
 * Hooking all of them slows the whole kernel, so that is done only in bursts, to learn the roots'
 * callees. In between, only those are hooked. Calls whose time they do not explain start
 * another burst. A burst waits for an idle root for as long as that costs next to nothing.
 */
#pragma once

#include "model/call_builder.h"

/* Time in a function that its hooked callees do not explain. */
struct suspicion {
	uint32_t function; /* 0 for none */
	uint64_t time;	   /* 0 for a root that no burst has seen */
};

struct narrowing {
	struct map learned; /* function → struct learned_function */
	struct map edges;   /* the (caller, callee) pairs that bursts have seen */
	struct map late;    /* functions that were unhooked for some of the time */
	/* By function: the time of a slow call that has asked for a burst, until one sees its like.
	 */
	struct map unexplained;
	unsigned depth_limit;
	bool knows_cost;  /* of hooks that record nothing too; the owner sets it */
	bool wants_burst; /* the decision; the kernel follows a little later */
	bool ever_narrowed;

	/* All functions were hooked from `wide_since` until `wide_until`. */
	uint64_t wide_since, wide_until;
	uint64_t burst_cost, last_update;
	uint64_t satisfied_at; /* when the burst saw what it was after, or 0 */
	bool has_explained;    /* the burst has found a new callee of the suspect */

	struct suspicion suspect; /* what started the last burst */
	uint64_t next_burst, patience, strikes_needed;
	bool has_hurried; /* a burst has come before `next_burst`, which only one may */
};

void narrowing_init(struct narrowing *narrowing, unsigned depth_limit);
void narrowing_free(struct narrowing *narrowing);
/* To be called when the kernel has hooked everything, and before it stops doing so. */
void narrowing_widened(struct narrowing *narrowing, uint64_t now);
void narrowing_narrowed(struct narrowing *narrowing, uint64_t now);
/*
 * Learns from a call, but not from its steps in `preempted`, which is no function to hook. Returns
 * whether all functions were hooked while it ran.
 */
bool narrowing_observe(struct narrowing *narrowing, const struct traced_call *call,
		       const struct map *sleepers, uint32_t preempted);
/* Whether a burst has seen a call of this root, or there are no callees to learn. */
bool narrowing_knows_root(const struct narrowing *narrowing, uint32_t root);
/* Ends the burst if it has done its job. `cost` is new CPU time; `budget` a share of a CPU, or 0.
 */
void narrowing_update(struct narrowing *narrowing, uint64_t now, uint64_t cost, double budget);
/* Puts off the next burst, to pay for ending the last one. */
void narrowing_charge(struct narrowing *narrowing, uint64_t cost, double budget);
