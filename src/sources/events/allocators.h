/* Finds the allocation functions of a scope, in whichever files provide them. */
#pragma once

#include "session/uprobes/site_list.h"

/* A zeroed one is empty. It lasts as long as the scope_files that it was made from. */
struct allocator_plan {
	site_list sites;
	text_list left_out; /* allocators that take no probe */
};

/* Looks only at the files that are not in `seen`, and adds them to it. */
void allocators_plan(struct allocator_plan *plan, struct scope_files *scope_files,
		     struct map *seen);
void allocator_plan_free(struct allocator_plan *plan);
