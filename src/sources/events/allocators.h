/* Finds the allocation functions of a scope, in whichever files provide them. */
#pragma once

#include "session/uprobes/site_list.h"

/* A zeroed one is empty. It lasts as long as the scope_files that it was made from. */
struct allocator_plan {
	bool follows_blocks; /* the caller's to set: their results and the frees are probed too */
	site_list sites;
	site_list freeing_sites; /* of the second probe; that of realloc also asks for a block */
	text_list left_out;	 /* allocators that take no probe */
	text_list unwatched;	 /* functions that free, and take no probe */
	struct map seen;	 /* the identities of files that have been looked at */
};

/* Looks only at the files that are not in the plan's `seen`. */
void allocators_plan(struct allocator_plan *plan, struct scope_files *scope_files);
void allocator_plan_free(struct allocator_plan *plan);
