/* Turns the text of trace_pipe into the records that the kernel's raw pages would give. */
#pragma once

#include "format/import/ftrace_line.h"

typedef void text_trace_handler(void *context, struct trace_record *record,
				const struct trace_names *names);

/* Start with `handle` and `context` set and the rest zero. */
struct ftrace_text {
	text_trace_handler *handle;
	void *context;
	VEC(char) partial_line;
	struct trace_record previous; /* stands in for the columns that a line lacks */
	bool in_gap;
	uint64_t lost;
};

/* The text may begin and end anywhere. Lines that hold no call are passed over. */
void ftrace_text_add(struct ftrace_text *parser, const char *text, size_t size);
void ftrace_text_free(struct ftrace_text *parser);
