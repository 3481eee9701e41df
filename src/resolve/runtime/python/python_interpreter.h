/* A file that may hold CPython: what it is, what each of its functions does, and what to tell. */
#pragma once

#include "resolve/runtime/examiner.h"
#include "resolve/runtime/python/python_build.h"
#include "resolve/runtime/python/python_weave.h"

enum python_trouble {
	TROUBLE_VERSION,
	TROUBLE_READER,	 /* it could not be given the program */
	TROUBLE_PROCESS, /* its /proc does not say enough */
	TROUBLE_SLEEPER, /* a thread that was asleep from the start could not be read */
	TROUBLE_CROWD,	 /* it has too many threads */
	/* These three can also be accidents. */
	TROUBLE_THREAD,	    /* it has no thread state with frames */
	TROUBLE_BROKEN,	    /* a frame could not be read */
	TROUBLE_MISMATCHED, /* the frames do not fit the native stack */
	TROUBLE_COUNT
};

struct python_interpreter {
	struct examined_file file;
	struct python_build build;
	struct watched_program *any_exec; /* by the key of the file; or NULL */
	struct map roles;		  /* one more than each, by address */
	uint64_t stacks, troubled_stacks[TROUBLE_COUNT];
	bool has_told[TROUBLE_COUNT];
	char *reader_problem;
	struct sampled_file *troubled_file; /* as a troubled stack has had it; or NULL */
	char *loop_note; /* the last that was told, until that file has been given it */
};

/* Whether the name is that of Python's own program or library. */
bool python_is_likely(const char *path);
/*
 * Replaces `roles` with those of the stack's frames. `bias` is where the process has loaded the
 * file. Returns false if names are needed that are still being read.
 */
bool python_interpreter_find_roles(struct python_interpreter *interpreter, uint64_t bias,
				   const struct user_frames *stack, byte_vec *roles);
void python_interpreter_note_trouble(struct python_interpreter *interpreter,
				     enum python_trouble trouble, const struct user_frames *stack);
/* Says once why Python's frames are missing, for each cause that is more than a rare accident. */
void python_interpreter_tell(struct python_interpreter *interpreter,
			     const struct resolve_context *context);
void python_interpreter_free(struct python_interpreter *interpreter);
