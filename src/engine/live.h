/* All the sources of a running session, and the clock that drives them. */
#pragma once

#include "engine/annotation.h"
#include "model/pruner.h"
#include "sources/events/events.h"
#include "sources/probes/probes.h"
#include "sources/user_graph/user_graph.h"

struct live {
	struct core *core;
	struct profile *profile;
	struct resolver resolver;
	struct sampling sampling;
	struct stack_counts counts;
	struct weighing weighing;
	struct probing probing;
	struct tracing tracing;
	struct user_graph user_graph;
	struct ticks *ticks; /* in place of sampling, or NULL */
	struct pruner pruner;

	uint64_t last_tick, last_sweep, last_trim, ended_at;
	struct tick totals; /* as of the last tick, since boot or since we started */
	u32_vec cpus;
};

/* Returns once all sources are armed, or have said why not. A bad request is left in the core. */
void live_start(struct live *live, struct core *core, struct profile *profile);
void live_set(struct live *live, enum setting setting, const char *text);
/* The present value. The caller frees it. */
NEVER_NULL char *live_get(const struct live *live, enum setting setting);
/* Lets the sources that run on timers act. Returns by when it must be called again. */
uint64_t live_update(struct live *live);
/* Collects what has happened up to `time` in the event stream, and moves the clock there. */
void live_tick(struct live *live, uint64_t time);
void live_reset(struct live *live);
/* See engine_stop(). */
void live_stop(struct live *live, bool wait_for_names, int interrupt);
void live_free(struct live *live);
