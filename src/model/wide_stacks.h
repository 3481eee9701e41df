/* Tells which stacks are wide enough to be drawn, in far less memory than rows for all would take.
 */
#pragma once

#include "model/views.h"

/* In a zeroed one all are wide. */
struct wide_stacks {
	u32_vec frames; /* by stack. Those that differ only in places within functions are one */
	u64_vec widths; /* by frame */
	uint64_t narrowest;
};

struct wide_stacks wide_stacks_find(const struct view_input *input, size_t most_frames);
void wide_stacks_free(struct wide_stacks *wide);
/* The least width from `least` up, to within a factor of two, that at most `most` of these have. */
uint64_t widths_find_cut(const u64_vec *widths, uint64_t least, size_t most);

static inline bool wide_stacks_have(const struct wide_stacks *wide, uint32_t stack)
{
	return !wide->narrowest || wide->widths.items[wide->frames.items[stack]] >= wide->narrowest;
}
