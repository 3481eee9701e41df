/* Finds the id of a stack without the cache miss that the emitter takes for each of its frames. */
#pragma once

#include "base/vec.h"
#include "model/emitter.h"

enum {
	RECENT_STACKS = 64
};

/* A zeroed one is empty. It holds ids of stacks, so it must be freed when those change. */
struct known_stacks {
	struct map by_hash; /* of all their locations. They are those of callers */
	/* By thread, the last that was new. A deep one seldom comes again, but its callers do. */
	VEC(struct stack) recent[RECENT_STACKS];
};

/* Of these locations, outermost first, on top of the stack `root`. */
uint32_t known_stacks_find(struct known_stacks *known, struct emitter *emitter, uint32_t tid,
			   uint32_t root, const u32_vec *locations);
void known_stacks_free(struct known_stacks *known);
