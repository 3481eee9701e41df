/* How much a profile can hold. doc/limits.md states these. */
#pragma once

#include <stddef.h>

struct limits {
	size_t images, functions, locations, stacks, tasks, paths;
	size_t pairs;	      /* of a task and a stack, with samples */
	size_t callers_names; /* of the threads in traced and probed calls; only live */
};

/* Past these a live session merges what is cold into [other]; see emitter_limit(). */
#define LIVE_LIMITS                                                                                \
	((struct limits){ .images = 8192,                                                          \
			  .functions = 1 << 20,                                                    \
			  .locations = 1 << 21,                                                    \
			  .stacks = 1 << 21,                                                       \
			  .tasks = 10000,                                                          \
			  .paths = 1 << 17,                                                        \
			  .pairs = 1 << 22,                                                        \
			  .callers_names = 1 << 16 })

/* Past these a file is refused. They leave room for all that a live session can write. */
#define FILE_LIMITS                                                                                \
	((struct limits){ .images = 1 << 16,                                                       \
			  .functions = 1 << 21,                                                    \
			  .locations = 1 << 23,                                                    \
			  .stacks = 1 << 23,                                                       \
			  .tasks = 1 << 20,                                                        \
			  .paths = 1 << 22,                                                        \
			  .pairs = 1 << 23 })

#define OTHER_NAME "[other]"
