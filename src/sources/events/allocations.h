/* Keeps probes on the allocators of a scope, as its files come and go. */
#pragma once

#include "session/uprobes/probe_set.h"
#include "sources/events/allocators.h"

struct allocations {
	struct probe_set set;
	uint32_t serial;

	bool is_searching, must_search, is_released;
	size_t noted_files; /* as of the last search */
	struct map seen;    /* belongs to the search while there is one */
};

/* Takes over `seen`, the files that the plan has looked at. NULL if there is no room. */
struct allocations *allocations_create(struct session *session, const struct allocator_plan *plan,
				       struct map *seen, struct error *error);
/* Detaches them and frees them, in the background. Takes NULL. */
void allocations_release(struct allocations *allocations);
/* Looks for more allocators, if there are new files or `must_search` is set. */
void allocations_update(struct allocations *allocations);
/* STATUS_SLICED and STATUS_LOSSY, where they apply. */
uint32_t allocations_flags(const struct allocations *allocations);
