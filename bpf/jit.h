/*
 * One step through code that a runtime has made. It knows only frames that are in a call: in any
 * other the frame may be half built, and the stack is copied for user space to look at.
 */
#pragma once

#include "shared_jit.h"
#include "task.h"

enum jit_result {
	JIT_STEPPED,
	JIT_NOT_ITS_OWN,
	JIT_NEEDS_COPY,
	JIT_FAILED,
};

struct jit_step {
	__u64 address;		     /* of the frame */
	__u64 words[JIT_MOST_WORDS]; /* as in struct frame_facts */
	__u64 identity;		     /* tells apart what has had the same addresses */
	__u64 ip, sp, fp;	     /* the frame's, and then its caller's */
	__u64 word;		     /* the last that was read; the stack has no room for it */
};

MAP(jit_programs, HASH, JIT_MAX_PROGRAMS, __u64, struct jit_program, 0);

__noinline __u64 current_jit_key(void)
{
	return jit_key(current_exec(), process_number_of(current_task()));
}

/* Each gives 0 for what cannot be read. */
static __always_inline __u64 user_word(struct jit_step *step, __u64 address)
{
	return read_user(&step->word, address) ? step->word : 0;
}

/* For what may be no pointer, and so is not worth waiting for. */
static __always_inline __u64 peek_word(struct jit_step *step, __u64 address)
{
	return peek_user(&step->word, address) ? step->word : 0;
}

static __always_inline __u64 frame_word(struct jit_step *step, struct stack_window *window,
					__u64 address)
{
	return read_stack(window, &step->word, address, false) ? step->word : 0;
}

/* `record` holds the caller's frame pointer, and then the return address. */
static __always_inline enum jit_result leave_by_record(struct jit_step *step,
						       struct stack_window *window, __u64 record)
{
	if (record < step->sp)
		return JIT_FAILED;
	step->fp = frame_word(step, window, record);
	step->ip = frame_word(step, window, record + sizeof(__u64));
	step->sp = record + 2 * sizeof(__u64);
	return JIT_STEPPED;
}
