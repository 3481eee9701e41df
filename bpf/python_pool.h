/* Python's frames for a hit, which may be preempted and so takes its walk from a pool. */
#pragma once

#include "atomics.h"
#include "python.h"

enum {
	NO_PYTHON_WALK = 1 << 30,
	PYTHON_WALK_TRIES = 8,
};

/* NO_PYTHON_WALK unless the process runs Python, and a walk is free. */
__noinline python_handle python_take_walk(void)
{
	struct python_match match = python_match_current();

	for (__u64 try = 0; match.program && try < PYTHON_WALK_TRIES; try++) {
		python_handle handle = try ? bpf_get_prandom_u32() % settings.python_walks
					   : bpf_get_smp_processor_id();
		struct python_walk *walk = python_walk_of(handle);

		if (walk && try_swap(&walk->is_taken, 0, 1)) {
			python_adopt(walk, match);
			return handle;
		}
	}
	return NO_PYTHON_WALK;
}

static __always_inline python_handle python_walk_in_pool(void)
{
	python_handle handle = python_take_walk();

	if (handle != NO_PYTHON_WALK)
		python_walk_current(handle);
	return handle;
}

__noinline __u64 python_frame_count(python_handle handle)
{
	const struct python_walk *walk = python_walk_of(handle);

	return walk ? walk->count : 0;
}

__noinline __u64 python_stack_hash(python_handle handle)
{
	const struct python_walk *walk = python_walk_of(handle);

	return walk ? mix(walk->hash, walk->stack.outcome) : 0;
}

__noinline int python_release_walk(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (walk)
		hand_back(&walk->is_taken, 0);
	return 0;
}
