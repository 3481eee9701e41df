/* Turns what the kernel counts of blocks and their frees into the bytes that each stack holds. */
#pragma once

#include "session/stack_counts.h"
#include "sources/events/witnesses.h"

/* A zeroed one is not counting. */
struct holdings {
	struct session *session;
	struct map holders; /* by the key of the stack */
	bool has_orphans;   /* blocks in the kernel's map whose stacks have been forgotten */
	bool was_full;
	uint64_t next_sweep;
	struct witnesses witnesses; /* once frees have been missed */
};

/* Returns the serial for the hits, as stack_counts_add_owner() does. It may be called again after
 * holdings_end(). */
uint32_t holdings_start(struct holdings *holdings, struct session *session);
void holdings_end(struct holdings *holdings, uint32_t serial);
/*
 * Emits what has changed. `factor` is for the blocks that have been taken on since the last call.
 * With `has_missed_frees`, only stacks that show every sign of a leak hold anything.
 */
void holdings_flush(struct holdings *holdings, uint64_t time, double factor, bool has_missed_frees);
