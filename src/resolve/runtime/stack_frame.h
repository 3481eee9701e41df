/* A stack between its unwinding and its naming, which is when runtimes get to see it. */
#pragma once

#include "linux/record.h"
#include "symbols/unwind/step.h"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_RUNTIME, /* in code that a process has made for itself */
};

/* A frame before it has a location. */
struct raw_frame {
	enum frame_kind kind;
	uint64_t address;	   /* as linked, in a native frame */
	struct sampled_file *file; /* may be NULL */
};

struct stack_frame {
	struct raw_frame raw;
	uint64_t address; /* in the process */
	struct frame_facts facts;
	uint32_t location; /* if that is settled, the rest does not matter */
};

typedef VEC(struct stack_frame) stack_frame_vec;

struct user_frames {
	const struct record *record;
	uint64_t wanted_at;	/* a read that failed before then is worth another try */
	stack_frame_vec frames; /* innermost first */
	bool is_whole;
	bool has_reader;      /* a runtime reads the code of its process, or says why it cannot */
	bool is_in_bare_loop; /* of Java: it may lack its innermost methods, which were inlined */
	const char *thread_name; /* a runtime may give a better one than the kernel has */
};
