/* A step through V8's code, all of which keeps a frame pointer while it calls. */
#pragma once

#include "jit.h"

enum {
	V8_POINTER_TAG = 1
};

/* A young function may move in a moment, so this is the time to read what it stands for. */
static __always_inline void read_v8_function(struct jit_step *step, struct stack_window *window,
					     const struct v8_walk_layout *layout)
{
	__u64 function = frame_word(step, window, step->fp + (__u64)layout->frame.function);
	__u64 shared = user_word(step, function + (__u64)layout->shared_info);

	step->identity = user_word(step, shared + (__u64)layout->name);

	/* The next script may have each of its objects where the last one's were, but not its id.
	 */
	__u64 script = user_word(step, shared + (__u64)layout->script);
	__u64 id = script & V8_POINTER_TAG ? user_word(step, script + (__u64)layout->script_id) : 0;
	step->words[0] = shared ? shared | v8_script_mark(id) << V8_SCRIPT_MARK_SHIFT : 0;

	/* Optimised code keeps anything in this slot. */
	__u64 bytecode = frame_word(step, window, step->fp + (__u64)layout->frame.bytecode);
	if (bytecode & V8_POINTER_TAG &&
	    (__u16)peek_word(step, peek_word(step, bytecode + (__u64)layout->map) +
					   (__u64)layout->instance_type) ==
		    layout->type_of_bytecode) {
		step->words[1] = bytecode;
		step->words[2] =
			frame_word(step, window, step->fp + (__u64)layout->frame.bytecode_offset);
	}
}

static __always_inline enum jit_result step_v8(struct jit_step *step, struct stack_window *window,
					       const struct v8_walk_layout *layout)
{
	/* A frame of V8's own has a small number where a function's has its context. */
	if (frame_word(step, window, step->fp + (__u64)layout->frame.marker) & V8_POINTER_TAG)
		read_v8_function(step, window, layout);
	return leave_by_record(step, window, step->fp);
}
