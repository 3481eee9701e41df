/* Reads the kernel's chain of frame pointers, which reaches where the copy of a stack does not. */
#pragma once

#include "symbols/arch/user_stack.h"

/* Whether the frame pointer points at the frame's own record: the caller's, and the way back. */
bool frame_chain_is_kept(struct unwind_row row);
/* The index in the stack's chain of the return address in the record at `record`, or 0. */
size_t frame_chain_find(const struct user_stack *stack, uint64_t record);
