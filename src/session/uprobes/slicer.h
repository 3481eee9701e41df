/* Runs some probes within a budget: switches their counting, and says when to attach them. */
#pragma once

#include "session/allowance.h"
#include "session/stack_counts.h"

/* Start with the first group set and the rest zero. */
struct slicer {
	struct stack_counts *counts;
	uint32_t first_probe, probe_count;
	/* Emits what has been collected, multiplied by `factor`. */
	void (*flush)(void *context, uint64_t time, double factor);
	void *context;

	struct budget budget;
	bool is_counting;
	bool is_accounting; /* from the first count until a pause, rests included */
	bool has_sliced;
	uint64_t charged_time, unreported_cost;
};

/* Charges the time since the last call, and the traps in it. Returns whether to have the hooks in.
 */
bool slicer_charge(struct slicer *slicer, uint64_t trap_cost, double share, bool is_paused);
/* After that. Counting starts only once all sites are attached. */
void slicer_switch(struct slicer *slicer, bool is_attached, bool is_paused);
/* Once the counts so far are gone, only a rest that is under way makes new ones estimates. */
void slicer_forget(struct slicer *slicer);
/* When slicer_charge() is due again. */
uint64_t slicer_deadline(const struct slicer *slicer);
/* After stack_counts_collect(): flushes, unless a slice waits for its rest. Returns the cost. */
uint64_t slicer_report(struct slicer *slicer, uint64_t time);

static inline struct probe_state *slicer_probe(const struct slicer *slicer, size_t index)
{
	return &slicer->counts->loader->probes[slicer->first_probe + index];
}
