/* A step through HotSpot's code cache. Compiled code keeps no frame pointer, but has one size. */
#pragma once

#include "jit.h"

enum {
	HOTSPOT_FREE_SEGMENT = 0xff,
	HOTSPOT_MOST_HOPS = 32,
	HOTSPOT_LARGEST_FRAME = 1 << 17, /* in words */
};

/* The first segment of the block that has this one, or -1. */
__noinline __u64 first_segment(__u64 map, __u64 segment)
{
	for (__u64 hops = 0; hops < HOTSPOT_MOST_HOPS; hops++) {
		__u8 hop = HOTSPOT_FREE_SEGMENT;

		if (bpf_probe_read_user(&hop, sizeof(hop), (void *)(map + segment)))
			break;
		if (!hop)
			return segment;
		if (hop == HOTSPOT_FREE_SEGMENT || hop > segment)
			break;
		segment -= hop;
	}
	return -1ULL;
}

/* A class that is loaded in place of another has the same addresses, but not the same name. */
static __always_inline __u64 identify_class(struct jit_step *step,
					    const struct hotspot_walk_layout *layout, __u64 method)
{
	__u64 at = method;

	for (__u64 i = 0; i < sizeof(layout->path_to_class_name) / sizeof(__u16); i++)
		at = user_word(step, at + layout->path_to_class_name[i]);

	__u64 head = user_word(step, at), length = hotspot_symbol_length(layout->symbol, head);
	return hotspot_class_mark(
		layout->symbol, head,
		length < sizeof(__u64)
			? 0
			: user_word(step, at + layout->symbol.body + length - sizeof(__u64)));
}

static __always_inline enum jit_result leave_interpreted(struct jit_step *step,
							 struct stack_window *window,
							 const struct hotspot_walk_layout *layout)
{
	/* An adapter has made room for the arguments below a compiled caller's own frame. */
	__u64 caller_sp = frame_word(step, window, step->fp + (__u64)layout->frame.caller_sp);

	step->words[0] = frame_word(step, window, step->fp + (__u64)layout->frame.method);
	step->words[1] = frame_word(step, window, step->fp + (__u64)layout->frame.bytecode);
	step->words[2] = identify_class(step, layout, step->words[0]);
	if (leave_by_record(step, window, step->fp) != JIT_STEPPED)
		return JIT_FAILED;
	step->sp = caller_sp;
	return JIT_STEPPED;
}

/* To deoptimise a frame, HotSpot makes its callee return to a handler, and keeps the address. */
static __always_inline bool is_deoptimised(struct jit_step *step, __u64 blob,
					   const struct hotspot_walk_layout *layout)
{
	for (__u64 i = 0; i < sizeof(layout->deopt_handlers) / sizeof(layout->deopt_handlers[0]);
	     i++) {
		__u64 pointer = layout->deopt_handlers[i].pointer,
		      offset = layout->deopt_handlers[i].offset;

		if (step->ip == (pointer ? peek_word(step, blob + pointer)
					 : blob + (__u32)peek_word(step, blob + offset)))
			return true;
	}
	return false;
}

/* A stub has other bytes where a method has its id and its handlers, and they do no harm. */
static __always_inline enum jit_result leave_blob(struct jit_step *step,
						  struct stack_window *window,
						  const struct hotspot_walk_layout *layout,
						  __u64 blob)
{
	__u64 size = (__u32)user_word(step, blob + layout->frame_size);

	if (!size || size > HOTSPOT_LARGEST_FRAME)
		return JIT_NEEDS_COPY;
	step->words[0] = (__u32)peek_word(step, blob + layout->compile_id);
	if (is_deoptimised(step, blob, layout)) {
		__u64 slot = step->sp + (__u32)peek_word(step, blob + layout->original_pc);

		step->address = frame_word(step, window, slot) - 1;
	}
	return leave_by_record(step, window, step->sp + (size - 2) * sizeof(__u64));
}

static __always_inline enum jit_result step_hotspot(struct jit_step *step,
						    struct stack_window *window,
						    const struct hotspot_walk_layout *layout)
{
	const struct hotspot_code_heap *heap = NULL;

	if (step->ip == layout->call_stub_return)
		return leave_by_record(step, window, step->fp);
	if (step->ip - layout->interpreter < layout->interpreter_size)
		return leave_interpreted(step, window, layout);
	for (__u64 i = 0; i < JIT_HOTSPOT_HEAPS; i++)
		if (step->ip - layout->heaps[i].start < layout->heaps[i].size)
			heap = &layout->heaps[i];
	if (!heap)
		return JIT_NOT_ITS_OWN;

	__u64 shift = heap->segment_shift % 64;
	__u64 first = first_segment(heap->segment_map, (step->address - heap->start) >> shift);
	if (first == -1ULL)
		return JIT_NEEDS_COPY;
	return leave_blob(step, window, layout,
			  heap->start + (first << shift) + layout->block_size);
}
