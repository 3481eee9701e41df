/* What each stack of a wait is about. Reading that from its names is slow, so it is remembered. */
#pragma once

#include "model/catalog.h"

struct named_wait {
	const struct function *frame; /* see wait_frames.h */
	const struct function *place; /* may be NULL */
	bool is_for_work;	      /* a thread that only waits so is idle */
};

/* A zeroed one is empty. */
struct wait_names {
	struct map known; /* by a hash of the functions, which outlasts renaming and renumbering */
	function_vec frames;
};

/* NULL unless the stack ends in a wait. It lasts until the next wait_names_trim(). */
const struct named_wait *wait_names_find(struct wait_names *names, const struct catalog *catalog,
					 uint32_t stack);
/* Forgets all, if there are many. */
void wait_names_trim(struct wait_names *names);
void wait_names_free(struct wait_names *names);
