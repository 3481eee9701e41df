/* Walks a copy of a thread's user stack. */
#pragma once

#include "symbols/arch/arch.h"
#include "symbols/elf/binary.h"

#include <string.h>

/* Deeper stacks are cut, and reported as unfinished. */
enum {
	MAX_USER_FRAMES = 1024
};

struct user_stack {
	uint64_t registers[REGISTER_COUNT];
	const uint8_t *bytes; /* from the stack pointer up */
	size_t size;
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

enum code_state {
	CODE_UNMAPPED,
	CODE_NOT_LOADED_YET,
	CODE_FOUND
};

struct code_place {
	const struct binary *binary; /* NULL for code with no readable file */
	uint64_t address;	     /* as linked */
};

typedef enum code_state code_finder(void *context, uint64_t address, struct code_place *place);

enum unwind_result {
	STACK_WHOLE,
	STACK_OUT_OF_BYTES, /* a larger copy might have finished it */
	STACK_UNFINISHED,
	STACK_MUST_WAIT, /* try again when more files are loaded */
};

/* Start with `find` and `context` set and the rest zero. The binaries must outlive it. */
struct unwinder {
	code_finder *find;
	void *context;
	bool libunwind_only; /* the slow reference, which is otherwise a fallback */
	struct libunwind_step *libunwind;
	struct recent_row *recent_rows;
	uint64_t outermost_sp; /* in the last stack, if that was whole */
};

/*
 * Replaces `frames` with an address inside each frame's current instruction, innermost first.
 * There is always at least one.
 */
enum unwind_result unwinder_walk(struct unwinder *unwinder, const struct user_stack *stack,
				 u64_vec *frames);
void unwinder_free(struct unwinder *unwinder);
