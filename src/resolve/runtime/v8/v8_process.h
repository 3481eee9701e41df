/* What the parts of the V8 reader know of one file, and of one process that runs it. */
#pragma once

#include "resolve/runtime/examiner.h"
#include "resolve/runtime/v8/v8_build.h"
#include "resolve/runtime/v8/v8_cache.h"

/* A file that may have V8 in it. All its processes share it. */
struct v8_file {
	struct examined_file base;
	bool is_explained;
	struct v8_build build;
	struct map returns;	   /* a struct v8_return by the offset in its builtins */
	u32_vec builtin_locations; /* by index, in a stripped file; 0 until they are needed */
};

/* The frames that have no function of their own. */
enum v8_label {
	V8_LABEL_MOVED,
	V8_LABEL_NO_CODE,
	V8_LABEL_GONE,
	V8_LABEL_CALLER,
	V8_LABEL_WASM,
	V8_LABEL_REGEXP,
	V8_LABEL_WRAPPER,
	V8_LABEL_TRAMPOLINE,
	V8_LABEL_COUNT
};

struct v8_process {
	struct v8_file *file;
	struct sampled_file *sampled; /* the same file, once a stack has been in it */
	struct v8_cache cache;
	struct map wasm_pages; /* where frames have been seen to be WebAssembly's */
	uint32_t labels[V8_LABEL_COUNT];
	stack_frame_vec woven;
};

/* Where in the builtins a frame in a file is. Past their end if it is not in them. */
static inline uint64_t v8_builtin_offset(const struct v8_process *process,
					 const struct object_file *file, uint64_t linked)
{
	return object_file_runtime(file) == RUNTIME_V8 &&
			       file->status.st_size == process->file->base.size
		       ? linked - process->file->build.builtins.address
		       : UINT64_MAX;
}

enum step_result v8_unwind(struct v8_process *process, uint64_t time, struct runtime_step *step);
/* Leaves the stack's new frames in `woven`. */
void v8_weave(struct v8_process *process, const struct user_frames *stack);
