/* Puts Python's frames in their places among the native ones. It reads nothing. */
#pragma once

#include "resolve/runtime/stack_frame.h"

enum python_role {
	ROLE_OUTSIDE,	  /* not in the interpreter's file */
	ROLE_TRAMPOLINE,  /* in no file at all, as those of `python -X perf` are */
	ROLE_GIL_WAIT,	  /* the C library's function in which a thread waits for the GIL */
	ROLE_INTERPRETER, /* in that file, and none of the following */
	ROLE_UNNAMED,
	ROLE_CALLING, /* it only passes a call on */
	ROLE_OPCODE,  /* a part of the loop, in a build that goes by tail calls */
	ROLE_LOOP,
};

/* The frames that one call of the loop runs. */
struct python_group {
	size_t end;	  /* in `locations`; it starts where the group before ends */
	uint64_t address; /* in the stack frame of that call, or 0 if that is not known */
};

/* All go from the innermost out. */
struct python_frames {
	byte_vec roles; /* of the native frames */
	u32_vec locations;
	VEC(struct python_group) groups;
	bool is_cut;	     /* there were more than a walk can hold */
	uint32_t gil_marker; /* a location; it is needed only if a frame has ROLE_GIL_WAIT */
};

/* What the interpreter's own function of this name does. */
enum python_role python_role_of_name(const char *name);
/* Returns false, and leaves the stack as it is, if the two do not fit together. */
bool python_weave(struct user_frames *stack, const struct python_frames *python);
