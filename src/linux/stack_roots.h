/*
 * Where the stacks of recent threads end. Most of what the kernel copies lies above the outermost
 * frame, such as the environment, and need not be copied again out of the ring.
 * One thread may note roots while another asks.
 */
#pragma once

#include "symbols/arch/user_stack.h"

enum {
	STACK_ROOT_COUNT = 1024
};

struct stack_roots {
	struct stack_root {
		_Atomic uint64_t slot; /* of the return address into the outermost frame */
		_Atomic uint64_t mark; /* that address, mixed with the thread's id */
	} by_thread[STACK_ROOT_COUNT];
};

/* `top` is the stack pointer in the frame that started the thread, and `ip` where it goes on. */
void stack_roots_note(struct stack_roots *roots, uint32_t tid, const struct user_stack *stack,
		      uint64_t top, uint64_t ip);
/* All of the stack's size, unless the thread's root is seen to be still in its place. */
size_t stack_roots_needed_size(const struct stack_roots *roots, uint32_t tid,
			       const struct user_stack *stack);
