/*
 * Finds the return address at any instruction of V8's code, which has no unwind tables.
 *
 * A frame pointer is not enough: builtins build a frame only on their slow paths, and juggle the
 * return address to add or drop arguments. So the code is followed from that instruction until it
 * shows how it stands. Code that takes a frame down or makes a call has one. Code that builds one,
 * returns or jumps to another function has its return address on top of the stack just then, and
 * that word is traced back to where it is now.
 */
#pragma once

#include "base/cursor.h"

enum v8_return_place {
	V8_IN_FRAME,	/* the frame pointer is this code's own */
	V8_ON_STACK,	/* `index` words above the stack pointer */
	V8_IN_REGISTER, /* whose number in the encoding is `index` */
	V8_ELSEWHERE,	/* there is no frame, but the word could not be traced */
};

struct v8_return {
	enum v8_return_place place;
	uint32_t index;
};

/* `code` is all the builtins. */
struct v8_return v8_lookahead_builtin(struct cursor code, size_t offset);
/* Code that was compiled at run time, which is without a frame only at its very ends. */
struct v8_return v8_lookahead_compiled(struct cursor code, size_t offset);
/* Baseline code leaves it to its first call to build its frame, and to a jump to take it down. */
struct v8_return v8_lookahead_baseline(struct cursor code, size_t offset);
