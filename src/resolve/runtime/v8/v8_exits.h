/*
 * Fills the gaps in optimised code's table of positions from the exits by which it deoptimises.
 *
 * Maglev writes no table at all. But each of its checks branches to an exit, each of its calls has
 * one to return to, and Node has V8 note the position of every exit for profilers.
 */
#pragma once

#include "resolve/runtime/v8/v8_positions.h"

/* The position of each inlined call. */
typedef VEC(struct v8_position) v8_call_vec;

struct v8_exits {
	struct cursor code;
	size_t start;			   /* they are all of one length, at the end of the code */
	VEC(struct v8_position) positions; /* by their numbers */
};

struct v8_exits v8_exits_decode(struct cursor relocations, struct cursor code, int32_t start);
/*
 * The offset in the bytecode of the outermost function, in the recipe for rebuilding frames that
 * starts at `index` of `translations`. -1 if it cannot be read.
 */
int32_t v8_exits_outermost_offset(struct cursor translations, int32_t index);
/* Sets where the outermost function is at an exit, or at the inlined call that the exit is in. */
void v8_exits_correct(struct v8_exits *exits, size_t number, int32_t source, v8_call_vec *calls);
/* For TurboFan. Code that is out of line gets the position that it jumps back to. */
void v8_exits_place_side_paths(const struct v8_exits *exits, v8_position_vec *positions);
/*
 * Between two checks or calls, code belongs to the innermost function that both are in.
 * `count_offset` is where the header of the safepoints has their number.
 */
v8_position_vec v8_exits_place_maglev(const struct v8_exits *exits, struct cursor safepoints,
				      size_t count_offset, const v8_call_vec *calls);
/* Adds the exits themselves, to which deoptimised frames return, and frees them. */
void v8_exits_finish(struct v8_exits *exits, v8_position_vec *positions);
