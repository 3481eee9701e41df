/*
 * The code of one process that has been read, and for which times that holds.
 *
 * The heap is read later than the stack was, and code may have been freed and replaced meanwhile.
 * Code that was found the same before and after a stack is that stack's. Code that was first seen
 * after it counts only if the frame also points to the same function by another way.
 */
#pragma once

#include "resolve/runtime/v8/v8_frame.h"

/* Past this, all is forgotten and read again as it turns up. */
#define V8_LARGEST_CACHE ((size_t)64 << 20)

struct v8_cached {
	uint64_t since, until; /* it is known to have been there between these times */
	bool has_replaced;     /* other code was there before, until some unknown time */
	uint64_t last_lead;    /* of the last frame that was found not to contradict it */
	struct v8_code code;
};

struct v8_machine_code {
	uint64_t start, end;
	struct v8_cached *cached;
};

/* Start with `functions` and `builtins` set and the rest zero. */
struct v8_cache {
	struct v8_functions functions;
	const struct v8_builtins *builtins;
	struct map bytecodes;		     /* by pointer */
	VEC(struct v8_machine_code) machine; /* sorted, and never overlapping */
	struct map misses;		     /* by page: until when it is not searched again */
	size_t bytes;
	uint64_t last_replacement;
	bool has_copied_builtins, has_been_full;
};

/* What these return may be NULL, and lasts until the next call. */
struct v8_cached *v8_cache_machine_code(struct v8_cache *cache, const struct v8_frame *frame);
struct v8_cached *v8_cache_bytecode(struct v8_cache *cache, const struct v8_frame *frame);
/* Whether the frame is known to be of the code's function. */
bool v8_cache_confirm(struct v8_cache *cache, struct v8_cached *cached,
		      const struct v8_frame *frame);
void v8_cache_free(struct v8_cache *cache);
