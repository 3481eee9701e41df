/*
 * Walks the Python frames of a thread that is not running them just now. BPF programs use it on the
 * thread that they have interrupted, and user space on one that is asleep. python_reading.h says
 * what each must supply.
 */
#pragma once

#include "python_code.h"

enum {
	PYTHON_HAS_CODE = 2
};

/* Returns false, for a step to pass on. */
PYTHON_INLINE bool python_end(struct python_walk *walk, enum python_outcome outcome)
{
	walk->stack.outcome = outcome;
	return false;
}

/* Returns whether there is room for more. */
PYTHON_INLINE bool python_add_frame(struct python_walk *walk, enum python_frame_kind kind, __u64 id,
				    __u32 instruction)
{
	walk->frames[bounded(walk->count++, PYTHON_MAX_FRAMES)] =
		(struct python_frame){ id, (__s32)instruction, kind,
				       (__u16)walk->current.is_suspended };
	/* Threads have the same stacks at different addresses. */
	walk->hash = python_mix(python_mix(walk->hash, kind == PYTHON_LOOP ? 1 : id), instruction);
	return walk->count < PYTHON_MAX_FRAMES || python_end(walk, PYTHON_TOO_DEEP);
}

/* Moves one `cframe` out. The frame at which the new outer one stands ends this one's loop. */
PYTHON_INLINE bool python_leave_cframe(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	walk->cframe = walk->outer_cframe;
	walk->outer_cframe = walk->next_cframe;
	if (!walk->outer_cframe)
		return true;
	if (!python_read_struct(walk, walk->fields, layout->cframe.size, walk->outer_cframe))
		return false;
	walk->outer_frame = python_field(walk->fields, layout->cframe.frame);
	walk->next_cframe = python_field(walk->fields, layout->cframe.previous);
	return true;
}

/* From 3.11 a caller's frame lies just below, but for those of generators and of loops. */
PYTHON_INLINE const __u64 *python_read_frame(struct python_walk *walk, __u64 frame)
{
	__u64 size = walk->program.layout.frame.size, at = frame - walk->window_start;
	bool is_near = walk->last_frame - frame < PYTHON_WINDOW_SIZE ||
		       walk->window_start - frame < PYTHON_WINDOW_SIZE;

	walk->last_frame = frame;
	if (at > walk->window_size || at + size > walk->window_size) {
		if (!is_near || walk->program.layout.style == PYTHON_LOOP_FOR_EACH_FRAME)
			return python_read_struct(walk, walk->fields, size, frame) ? walk->fields
										   : NULL;
		at = frame % PYTHON_PAGE_SIZE;
		at = at < PYTHON_WINDOW_SIZE - PYTHON_LARGEST_STRUCT
			     ? at
			     : PYTHON_WINDOW_SIZE - PYTHON_LARGEST_STRUCT;
		walk->window_start = frame - at;
		walk->window_size = at + size;
		if (!python_read(walk, walk->window, bounded(at + size, PYTHON_WINDOW_SIZE),
				 frame - at))
			return NULL;
	}
	return walk->window + bounded(at / 8, PYTHON_WINDOW_SIZE / 8);
}

/* Of the frame in `current`. In a free-threaded build, each thread runs a copy of the code. */
PYTHON_STEP int python_add_code(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->program.layout;
	__u64 code = walk->current.code;
	struct python_memo *memo = python_memo_for(walk, code);
	__u64 id = !walk->current.copy && python_recalls(walk, memo, code)
			   ? memo->value
			   : python_identify_code(handle, walk, code);
	if (id == PYTHON_NO_CODE)
		return python_end(walk, PYTHON_BROKEN);
	*memo = (struct python_memo){ walk->number, code, id };

	__u64 *start = walk->text_words;
	*start = layout->style == PYTHON_LOOP_FOR_EACH_FRAME ? 0 : code + layout->code.instructions;
	/* The array of copies begins with its length. */
	if (walk->current.copy)
		python_read_word(walk, start,
				 python_field(walk->code_fields, layout->code.copies) + 8 +
					 8 * walk->current.copy);
	return python_add_frame(walk, id ? PYTHON_CODE : PYTHON_UNREAD_CODE, id ?: code,
				(__u32)(walk->current.instruction - *start));
}

/* A subinterpreter is called from an older one, in which the thread has another state. */
PYTHON_INLINE bool python_leave_state(struct python_walk *walk)
{
	walk->found_thread = walk->thread = 0;
	return walk->interpreter || python_end(walk, PYTHON_WHOLE);
}

/* Up to 3.10: it is in the chain only since an exception is being thrown through it. */
PYTHON_INLINE bool python_is_suspended(const struct python_layout *layout, const __u64 *fields)
{
	__u32 saved_stack = (__u32)python_field(fields, layout->frame.saved_stack);

	return layout->frame.generator && python_field(fields, layout->frame.generator) &&
	       saved_stack && saved_stack != ~0U;
}

PYTHON_INLINE int python_step_frame(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 frame = walk->frame;

	if (walk->outer_cframe && frame == walk->outer_frame)
		return python_add_frame(walk, PYTHON_LOOP, walk->cframe, 0) &&
		       (python_leave_cframe(walk) || python_end(walk, PYTHON_BROKEN));
	if (!frame)
		return python_leave_state(walk);

	const __u64 *fields = frame % 8 ? NULL : python_read_frame(walk, frame);
	if (!fields)
		return python_end(walk, PYTHON_BROKEN);
	walk->frame = python_field(fields, layout->frame.previous);
	if (layout->style == PYTHON_ENTRY_FRAMES &&
	    (__u8)python_field(fields, layout->frame.owner) >= PYTHON_FIRST_OWNER_OF_ENTRIES)
		return python_add_frame(walk, PYTHON_LOOP, frame, 0);
	walk->current.code = python_field(fields, layout->frame.code) & ~(__u64)PYTHON_TAG_BITS;
	walk->current.instruction = python_field(fields, layout->frame.instruction);
	walk->current.copy =
		layout->frame.copy ? (__u32)python_field(fields, layout->frame.copy) : 0;
	walk->current.is_suspended = python_is_suspended(layout, fields);
	return PYTHON_HAS_CODE;
}

PYTHON_INLINE bool python_is_own_thread(const struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	/* arm64 saves the pointer at a switch. Until its first, a main thread is the oldest. */
	if (!walk->thread_pointer)
		return !python_field(walk->fields, layout->thread.next);
	return walk->thread_pointer - python_field(walk->fields, layout->thread.id) <
	       PYTHON_LARGEST_PTHREAD;
}

/* Of the thread state in `fields`. Returns whether it has one. */
PYTHON_INLINE bool python_find_first_frame(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	walk->frame = python_field(walk->fields, layout->thread.frame);
	walk->outer_cframe = 0;
	if (!layout->cframe.size)
		return walk->frame;
	walk->next_cframe = walk->frame;
	if (!walk->next_cframe || !python_leave_cframe(walk))
		return false;
	walk->frame = walk->outer_frame;
	if (layout->style != PYTHON_LIST_OF_LOOPS)
		walk->next_cframe = 0;
	return walk->frame && python_leave_cframe(walk);
}

/* Sets `found_thread` if the state is this thread's, and has frames. Returns the next state. */
PYTHON_STEP __u64 python_try_thread(python_handle handle, __u64 state)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk ||
	    !python_read_struct(walk, walk->fields, walk->program.layout.thread.size, state))
		return 0;

	__u64 next = python_field(walk->fields, walk->program.layout.thread.next);
	python_saw_thread(walk, python_field(walk->fields, walk->program.layout.thread.id), state);
	if (python_is_own_thread(walk)) {
		walk->hint.state = state;
		walk->found_thread = python_find_first_frame(walk) ? state : 0;
	}
	return next;
}

/* Goes to the first thread of `interpreter`, which then becomes the next older one. */
PYTHON_INLINE bool python_enter_interpreter(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 interpreter = walk->interpreter;

	return interpreter &&
	       python_read_word(walk, &walk->thread,
				interpreter + layout->interpreter.first_thread) &&
	       python_read_word(walk, &walk->interpreter, interpreter + layout->interpreter.next);
}

/* Returns whether there are more, or PYTHON_HAS_CODE. */
PYTHON_STEP int python_advance(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;
	if (walk->found_thread)
		return python_step_frame(walk);
	if (walk->thread) {
		walk->thread = python_try_thread(handle, walk->thread);
		return true;
	}
	if (python_enter_interpreter(walk))
		return true;
	return python_end(walk, walk->count ? PYTHON_WHOLE : PYTHON_NO_FRAMES);
}

/* Returns whether there are more. In two parts, since calls within calls take a BPF program's
 * stack. */
PYTHON_INLINE bool python_step(python_handle handle)
{
	int result = python_advance(handle);

	return result == PYTHON_HAS_CODE ? python_add_code(handle) : result;
}

/* With `program`, `salt` and `hint` set. A search holds while `era` is the same, and not 0.
 */
PYTHON_INLINE void python_begin(python_handle handle, struct python_walk *walk,
				__u64 thread_pointer, __u64 era)
{
	walk->thread_pointer = thread_pointer;
	walk->thread = walk->found_thread = walk->count = walk->hash = 0;
	walk->last_frame = walk->window_start = walk->window_size = walk->current.is_suspended = 0;
	walk->number++;
	walk->stack.serial = walk->program.serial;
	walk->stack.outcome = PYTHON_OUT_OF_STEPS;
	if (!python_read_word(walk, &walk->interpreter,
			      walk->program.runtime +
				      walk->program.layout.runtime.first_interpreter))
		walk->interpreter = 0;
	/* With subinterpreters a thread can have several states, and a hint knows of one. */
	if (!python_enter_interpreter(walk) || walk->interpreter)
		return;
	if (walk->hint.state)
		python_try_thread(handle, walk->hint.state);

	/* A new state goes to the head of the list. */
	__u64 list = python_mix(python_mix(0, walk->thread), era) | 1;
	if (era && list == walk->hint.searched)
		walk->thread = 0;
	if (!walk->found_thread)
		walk->hint.searched = list;
}
