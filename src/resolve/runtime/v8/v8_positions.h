/* Decodes V8's tables from offsets in code to places in the source. */
#pragma once

#include "base/cursor.h"
#include "resolve/runtime/v8/v8_builtins.h"

enum {
	V8_NOT_INLINED = -1
};

struct v8_position {
	int32_t source;	  /* the index of a character in the script, or -1 */
	int32_t inlining; /* the index of the inlined call that it is in */
};

/* Holds from `offset` to the next entry's. Before the first bytecode comes the offset -1. */
struct v8_position_entry {
	int32_t offset;
	struct v8_position position;
};

typedef VEC(struct v8_position_entry) v8_position_vec;

struct v8_position v8_position_unpack(uint64_t packed);
/* Of bytecode or of optimised code, by rising offset. Empty if the table is damaged. */
v8_position_vec v8_positions_decode(struct cursor table);
/*
 * Turns the positions of bytecode into those of the baseline code that was made of it. `lengths`
 * has the length of the prologue, and then of the code for each bytecode. Empty unless they match.
 */
v8_position_vec v8_positions_of_baseline(const v8_position_vec *positions, struct cursor bytecode,
					 struct cursor lengths,
					 const struct v8_bytecode_sizes *sizes);
