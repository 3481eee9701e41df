/* Keeps probes on the allocators of a scope, within the budget, as its files come and go. */
#pragma once

#include "session/uprobes/attachment.h"
#include "session/uprobes/slicer.h"
#include "sources/events/allocators.h"
#include "sources/events/weights.h"

struct allocations;

/* Takes over `seen`, the files that the plan has looked at. NULL if there is no room. */
struct allocations *allocations_create(struct stack_counts *counts,
				       const struct allocator_plan *plan, struct map *seen,
				       struct error *error);
/* Detaches them and frees them, in the background. Takes NULL. */
void allocations_release(struct allocations *allocations);

/* `share` is of one CPU, or 0 for no limit. Returns by when it must be called again. */
uint64_t allocations_update(struct allocations *allocations, double share, bool is_suspended);
/* After stack_counts_collect(). Returns the CPU time that they have cost since the last call. */
uint64_t allocations_report(struct allocations *allocations, uint64_t time);
/* After stack_counts_collect(): drops what has not been reported, and the doubts about it. */
void allocations_forget(struct allocations *allocations);
void allocations_replace_scope(struct allocations *allocations);
void allocations_add_process(struct allocations *allocations);
/* Stops counting for good. */
void allocations_stop(struct allocations *allocations);
/* STATUS_SLICED and STATUS_LOSSY, where they apply. */
uint32_t allocations_flags(const struct allocations *allocations);
