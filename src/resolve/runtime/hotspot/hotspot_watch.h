/*
 * Memory is read later than the stack that points to it, and what has been read is kept. A watch
 * tells when the JVM may have freed things, by counters that it raises before it does.
 */
#pragma once

#include "resolve/runtime/hotspot/hotspot_tables.h"

enum {
	HOTSPOT_MOST_COUNTERS = 4
};

/* One with no counters is never calm. */
struct hotspot_watch {
	uint64_t counters[HOTSPOT_MOST_COUNTERS]; /* their addresses */
	unsigned counter_count;
	uint64_t sum, read_at;
	uint64_t calm_since; /* when they were first seen to have that sum, or earlier */
	uint64_t previous;   /* the `calm_since` before that */
};

struct hotspot_watches {
	struct hotspot_watch classes, code;
};

/* `sweeps` is the address of NMethodSweeper::_traversals, or 0. */
struct hotspot_watches hotspot_watches_find(const struct hotspot_tables *tables,
					    struct process_memory *memory, uint32_t version,
					    uint64_t sweeps);
/*
 * Returns `calm_since`, as it is at `time` or later; a `time` of NEVER means now. Whatever a stack
 * has pointed to since then is still there. Returns NEVER if there is no telling.
 */
uint64_t hotspot_watch_calm_since(struct hotspot_watch *watch, struct process_memory *memory,
				  uint64_t time);
