/* Unwinds the frames of the code that a JVM has generated. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_sites.h"

/* The words of a frame's facts. */
enum {
	/* In the interpreter. */
	WORD_METHOD = 0,
	WORD_BYTECODE = 1,	/* its address, as of the frame's last call; or 0 */
	WORD_LIVE_BYTECODE = 2, /* unless it is at a call: the register that has it meanwhile */
	WORD_CLASS_MARK = 2,	/* at a call: 0 unless it was read together with the stack */
	/* Elsewhere: 0 unless it was read together with the stack. */
	WORD_COMPILE_ID = 0,
};

/* As WORD_LIVE_BYTECODE: the interpreter is between two methods, and has no frame. */
#define HOTSPOT_NO_FRAME UINT64_MAX

/* `time` is the stack's. */
enum step_result hotspot_step(struct hotspot_sites *sites, uint64_t time,
			      struct runtime_step *step);
