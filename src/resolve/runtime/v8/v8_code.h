/* One piece of code in V8's heap, read once and whole: whose it is, and its lines. */
#pragma once

#include "resolve/runtime/v8/v8_functions.h"
#include "resolve/runtime/v8/v8_positions.h"

enum v8_code_kind {
	V8_BYTECODE,
	V8_BASELINE,
	V8_OPTIMISED,
	V8_REGEXP,
	V8_TRAMPOLINE, /* a function's own copy of the interpreter's entry */
	V8_OTHER_CODE,
	V8_BUILTINS, /* a copy of them all */
};

/* Holds from `offset` to the next one's. */
struct v8_line {
	int32_t offset, inlining;
	uint32_t line;
	uint32_t location; /* 0 until it is needed */
};

/* A call whose callee has been inlined. */
struct v8_inlining {
	struct script_function callee; /* zero if it cannot be read */
	struct v8_line call;
};

enum {
	V8_MOST_MARKS = 4,
	V8_LONGEST_MARK = 6 * V8_WORD
};

/* Bytes in the process that stay as they are for as long as the code is the same. */
struct v8_mark {
	uint64_t address;
	size_t size;
	uint8_t bytes[V8_LONGEST_MARK];
};

struct v8_code {
	enum v8_code_kind kind;
	uint64_t start, size;	   /* of machine code; the pointer to a BytecodeArray */
	uint64_t shared, bytecode; /* pointers, or 0 */
	uint64_t identity;	   /* stays the same when its parts are moved */
	uint64_t script_id;
	bool is_debugged;
	struct script_function function; /* zero if it has none, or that is not known */
	VEC(struct v8_line) lines;
	VEC(struct v8_inlining) inlinings;
	byte_vec instructions; /* of baseline code, only the first */
	bool is_incomplete;    /* a function could not be read, maybe as it was being moved */
	size_t mark_count;
	struct v8_mark marks[V8_MOST_MARKS]; /* the first is of the code itself */
};

enum v8_code_state {
	V8_UNCHANGED,
	V8_CHANGED,
	V8_VACATED, /* it has been moved, or its memory given back, and nothing is in its place */
};

/* Pointers that may lead to a function. Each may be out of date, or 0. */
struct v8_leads {
	uint64_t shared, feedback, closure;
};

/* The SharedFunctionInfo that the closure had, if its memory has not been used again. */
uint64_t v8_closure_shared(struct v8_heap *heap, uint64_t closure);
/* The pointer to the function that has this bytecode, or 0 if none of the leads is it. */
uint64_t v8_code_find_owner(struct v8_heap *heap, uint64_t bytecode, struct v8_leads leads,
			    struct v8_object *shared);

/* Each fills in a zeroed `code`, which must be freed even if it fails. */
bool v8_code_read_bytecode(struct v8_code *code, struct v8_functions *functions, uint64_t bytecode,
			   struct v8_leads leads);
/* The code that holds `address`, in the heap or in a copy of the builtins. */
bool v8_code_read_machine(struct v8_code *code, struct v8_functions *functions,
			  const struct v8_builtins *builtins, uint64_t address,
			  struct v8_leads leads);
enum v8_code_state v8_code_check(const struct v8_code *code, struct v8_heap *heap);
size_t v8_code_bytes(const struct v8_code *code);
void v8_code_free(struct v8_code *code);
