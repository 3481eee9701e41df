/* What is kept of a frame in V8's code between the walk of its stack and its naming. */
#pragma once

#include "bpf/shared_jit.h"
#include "resolve/runtime/v8/v8_code.h"
#include "symbols/unwind/step.h"

/* The words of `frame_facts`. A typed frame has none, and an optimised one needs only the first. */
enum {
	V8_WORD_FUNCTION, /* the pointer to its SharedFunctionInfo, unless a flag says otherwise */
	V8_WORD_BYTECODE,
	V8_WORD_OFFSET, /* a small integer; in a baseline frame, the pointer to its feedback */
};

/* Flags in the function's word, which only the walk of a copied stack sets. */
#define V8_IS_CLOSURE (UINT64_C(1) << 63) /* it points to a JSFunction, which may have moved */
#define V8_IS_CALLERS (UINT64_C(1) << 62) /* the code has no frame: the words are its caller's */
#define V8_IS_WASM (UINT64_C(1) << 61)
#define V8_IS_FRAMELESS (UINT64_C(1) << 60) /* the closure is from a register, and may be any */
#define V8_FLAGS (V8_IS_CLOSURE | V8_IS_CALLERS | V8_IS_WASM | V8_IS_FRAMELESS)

struct v8_frame {
	uint64_t time, address;
	uint64_t bytecode;
	struct v8_leads leads;
	uint64_t script_mark; /* only from a walk in BPF; else 0 */
	uint64_t wanted_at;   /* as in struct user_frames */
};

static inline struct v8_frame v8_frame_of(uint64_t time, uint64_t address,
					  const uint64_t words[FRAME_WORDS])
{
	uint64_t function = words[V8_WORD_FUNCTION] & ((UINT64_C(1) << V8_SCRIPT_MARK_SHIFT) - 1);
	bool is_closure = words[V8_WORD_FUNCTION] & V8_IS_CLOSURE;

	return (struct v8_frame){
		time,
		address,
		words[V8_WORD_BYTECODE],
		{ .shared = is_closure ? 0 : function,
		  .feedback = v8_is_pointer(words[V8_WORD_OFFSET]) ? words[V8_WORD_OFFSET] : 0,
		  .closure = is_closure ? function : 0 },
		words[V8_WORD_FUNCTION] >> V8_SCRIPT_MARK_SHIFT & V8_SCRIPT_MARKS,
		time,
	};
}
