/* Walks a copy of a thread's user stack. */
#pragma once

#include "symbols/unwind/step.h"

/* Deeper stacks are cut, and reported as unfinished. */
enum {
	MAX_USER_FRAMES = 1024
};

enum code_state {
	CODE_UNMAPPED,
	CODE_NOT_LOADED_YET,
	CODE_FOUND
};

typedef enum code_state code_finder(void *context, uint64_t address, struct code_place *place);

enum unwind_result {
	STACK_WHOLE,
	STACK_OUT_OF_BYTES, /* a larger copy might have finished it */
	STACK_UNFINISHED,
	STACK_MUST_WAIT, /* try again when more files are loaded */
};

/* Start with `find` and `context` set and the rest zero. The files must outlive it. */
struct unwinder {
	code_finder *find;
	/* Is offered frames with no unwind entry, and those of a runtime's file. May be NULL. */
	enum step_result (*ask_runtime)(void *context, struct runtime_step *step);
	void *context;
	bool libunwind_only; /* the slow reference, which is otherwise a fallback */
	struct libunwind_step *libunwind;
	struct recent_row *recent_rows;
	VEC(struct frame_facts) facts; /* of each frame of the last stack */
	uint64_t outermost_sp; /* in the last stack, if that was whole within its copy; else 0 */
	bool needed_chain; /* the last stack went on by frame pointers, or might have with a chain
			    */
};

/*
 * Replaces `frames` with an address inside each frame's current instruction, innermost first.
 * There is always at least one.
 */
enum unwind_result unwinder_walk(struct unwinder *unwinder, const struct user_stack *stack,
				 u64_vec *frames);
/* Where the call before a return address goes, if that is a direct one; else 0. */
uint64_t unwinder_callee(const struct unwinder *unwinder, uint64_t return_address);
void unwinder_free(struct unwinder *unwinder);
