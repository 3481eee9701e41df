/* The registers of a thread, and a copy of the top of its stack. */
#pragma once

#include "symbols/arch/arch.h"

#include <string.h>

struct user_stack {
	uint64_t registers[REGISTER_COUNT];
	const uint8_t *bytes; /* from the stack pointer up */
	size_t size;
	/*
	 * Where the thread was interrupted, and then each return address that the kernel has found
	 * by frame pointers. In code that keeps none, those are wrong or leave callers out.
	 */
	const uint64_t *chain;
	size_t chain_length;
};

static inline bool user_stack_read(const struct user_stack *stack, uint64_t address,
				   uint64_t *value)
{
	uint64_t offset = address - stack->registers[REGISTER_SP];

	if (stack->size < sizeof(*value) || offset > stack->size - sizeof(*value))
		return false;
	memcpy(value, stack->bytes + offset, sizeof(*value));
	return true;
}
