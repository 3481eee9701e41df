/* Keeps probes on the allocators of a scope, as its files come and go. */
#pragma once

#include "session/uprobes/probe_set.h"
#include "sources/events/allocators.h"
#include "sources/events/holdings.h"

/* A zeroed one is not counting. */
struct allocations {
	uint32_t serial; /* 0 unless it is counting */
	const struct loaded_program *program;
	struct probe_set set;
	struct holdings holdings; /* if frees are watched too */
	bool is_searching, must_search;
	size_t noted_files; /* as of the last search */
	struct map seen;    /* as in the last plan */
	/* A new container may bring one of them under another mount. */
	VEC(struct code_file) probed;
};

/* Fails if there is no room. */
bool allocations_start(struct allocations *allocations, struct session *session,
		       const struct loaded_program *program, const struct allocator_plan *plan,
		       struct error *error);
/* Detaches the probes, if there are any, in the background. */
void allocations_end(struct allocations *allocations);
/* Forgets what has been counted, and the blocks that are held. */
void allocations_reset(struct allocations *allocations);
/* Looks for more allocators, if there are new files or `must_search` is set. */
void allocations_update(struct allocations *allocations);
/* Its doubts, as enum status_flag. */
uint32_t allocations_flags(const struct allocations *allocations);
