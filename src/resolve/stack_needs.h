/* What the samples since the sampler was last opened have needed, for the next one to follow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stack_needs {
	uint64_t samples;
	uint64_t larger_copy, chain; /* how many of those needed one */
	uint64_t links;		     /* in all their chains of frame pointers */
	uint64_t bare_loops; /* how many were in one of Java's, and so need a flag of the JVM */
};

/* More than once, and by one sample in 1,000. */
static inline bool stack_need_is_common(const struct stack_needs *needs, uint64_t count)
{
	return count > 1 && count * 1000 >= needs->samples;
}
