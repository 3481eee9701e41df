/* One line of the function or function_graph tracer, as the kernel or trace-cmd prints it. */
#pragma once

#include "model/call_builder.h"

/* In rising order of what a line says about calls, on which the readers rely. */
enum ftrace_line_kind {
	FTRACE_UNKNOWN,
	FTRACE_DECORATION,
	FTRACE_OTHER_EVENT,
	FTRACE_LOST,
	FTRACE_SWITCH, /* on the record's CPU, from `previous_tid` to the record's task */
	FTRACE_HIT,
	FTRACE_ENTRY,
	FTRACE_LEAF,
	FTRACE_EXIT,
};

/* `module` is "" for the kernel itself; `function` is "" for a bare brace. */
struct trace_names {
	const char *function, *module, *caller;
};

/* Its strings point into the text, and are "" where the line has none. */
struct ftrace_line {
	enum ftrace_line_kind kind;
	struct trace_record record; /* zero in its kind, and in what no column gives */
	struct trace_names names;
	const char *comm, *previous_comm;
	uint32_t previous_tid;
	uint64_t repeats; /* if not 0, the line stands for this many hits */
	bool has_time, has_cpu, has_task, has_duration, has_bar;
};

/* Without any, a call in a graph looks like one in a program's source. */
static inline bool ftrace_line_has_columns(const struct ftrace_line *line)
{
	return line->has_bar || line->has_cpu || line->has_time;
}

/* Changes the text. */
struct ftrace_line ftrace_line_parse(char *text);
