/*
 * Joins the braces of one thread's function_graph lines into calls. A capture is cut anywhere, so
 * unlike live tracing this keeps the whole calls inside one that is not. They never pass as roots.
 */
#pragma once

#include "model/call_builder.h"

/* Deeper calls count as their callers' own time. One frame is left for the unknown root. */
enum {
	DEEPEST_TEXT_CALL = MOST_CALL_FRAMES - 1
};

struct text_step {
	uint32_t function;
	int32_t depth;
	uint64_t start, duration;
	size_t size; /* with all that it calls; 0 while it is open */
};

/* A zeroed one is empty. */
struct text_thread {
	uint32_t tid, cpu;
	VEC(struct text_step) steps; /* in order of entry */
	VEC(size_t) open;
	size_t too_deep;    /* how many more are open below those */
	bool was_too_deep;  /* some are missing from `steps` */
	uint32_t paired_on; /* 1 + the CPU of its last line, if that was a leaf inside a call; or 0
			     */
	bool is_broken;	    /* inside a root that has been counted as dropped */
};

/* Start with the first group set and the rest zero. */
struct text_calls {
	call_handler *handle;
	void *context;
	uint32_t unknown_root; /* the function that stands for callers that are not whole */
	bool has_only_exits;   /* as under tracing_thresh */
	bool lacks_indentation;

	uint64_t dropped;
	bool was_too_deep;
	struct traced_call call;
};

void text_calls_enter(struct text_calls *calls, struct text_thread *thread,
		      const struct trace_record *record);
void text_calls_exit(struct text_calls *calls, struct text_thread *thread,
		     const struct trace_record *record);
/* Gives up on the calls that are open, and frees the thread's memory. It stays usable. */
void text_calls_abandon(struct text_calls *calls, struct text_thread *thread);
