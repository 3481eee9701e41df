/* Walks a copy of a stack of another processor than ours, by the rules that libdw reads for it. */
#pragma once

#include "base/map.h"
#include "symbols/arch/processors.h"
#include "symbols/unwind/unwinder.h"

/* Start with `find` and `context` set and the rest zero. The files must outlive it. */
struct other_unwinder {
	code_finder *find;
	void *context;
	struct map files;
};

/* As unwinder_walk(). */
enum unwind_result other_unwinder_walk(struct other_unwinder *unwinder,
				       const struct other_stack *stack, u64_vec *frames);
void other_unwinder_free(struct other_unwinder *unwinder);
