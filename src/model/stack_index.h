/*
 * The id of each stack, by its parent and its location. Ids count from 1.
 *
 * A new stack comes as a run of frames, each the parent of the next. Only the first of a run is
 * hashed, so the others take no cache miss to add or to find.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

/* A zeroed one is empty. */
struct stack_index {
	u64_vec keys;	     /* of each stack, in the order of their ids */
	struct map branches; /* the ids of those that do not come straight after their parents */
};

/* 0 if it has not been added. */
uint32_t stack_index_find(const struct stack_index *index, uint32_t parent, uint32_t location);
/* It must be new, and its parent must be 0 or have been added. */
uint32_t stack_index_add(struct stack_index *index, uint32_t parent, uint32_t location);
void stack_index_free(struct stack_index *index);
