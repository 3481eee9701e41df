/* Finds the allocation functions of a scope, in whichever files provide them. */
#pragma once

#include "source/site_list.h"

/* A zeroed one is empty. It lasts as long as its shelf. */
struct allocator_plan {
	site_list sites;
	text_list left_out; /* allocators that take no probe */
};

/* Looks only at the files that are not in `seen`, and adds them to it. */
void allocators_plan(struct allocator_plan *plan, struct file_shelf *shelf, struct map *seen);
void allocator_plan_free(struct allocator_plan *plan);
