/* The names that Java has for its threads. The kernel keeps only 15 bytes of them, if any. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_objects.h"

/* A zeroed one is empty. */
struct hotspot_threads {
	struct hotspot_objects objects;
	bool knows_objects;
	unsigned examinations;
	struct map by_tid;	 /* those that stacks have come from, as we number them */
	struct map java_threads; /* the address of each JavaThread, by the tid that it sees */
	uint64_t listed_at, next_listing;
};

/* For a stack taken at `time`. NULL if it is no Java thread. The name lasts until the next call. */
const char *hotspot_threads_name(struct hotspot_threads *threads, struct hotspot_vm *vm,
				 uint32_t tid, uint64_t time);
void hotspot_threads_free(struct hotspot_threads *threads);
