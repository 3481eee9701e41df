/* What the rows of some views have besides the figures in struct tree_node. */
#pragma once

#include "model/probe_totals.h"

struct traced_hit {
	struct function_hit event;
	const struct function *caller;
};

struct call_argument {
	const char *name, *text;
	enum argument_form form;
	uint64_t value;
};

struct call_figures {
	uint64_t time, duration, result;
	uint32_t measures, flags; /* enum probe_measure, enum call_flag */
	uint32_t pid, tid;
	const char *comm;
	const struct call_argument *arguments;
	size_t argument_count;
	const struct call_figures *earlier; /* with the same stack */
};

struct probe_figures {
	struct probe probe;
	struct probe_totals totals;
	double sum_rate;
	uint64_t span;			   /* the time that its counts cover */
	const struct function *key;	   /* of a stack: what `by=` has read; or NULL */
	const struct call_figures *latest; /* of a stack; may be NULL */
};

/* What a sleeping thread waits for, as far as the names in its stack tell. */
enum wait_reason {
	REASON_UNKNOWN,
	REASON_LOCK,
	REASON_GIL,
	REASON_CONDITION,
	REASON_TIME,
	REASON_INPUT,
	REASON_OUTPUT,
	REASON_EVENTS,
	REASON_CHILD,
	REASON_SIGNAL,
	REASON_MEMORY,
	REASON_COUNT
};

/* What it reads or writes meanwhile. */
enum wait_channel {
	CHANNEL_UNKNOWN,
	CHANNEL_SOCKET,
	CHANNEL_PIPE,
	CHANNEL_TERMINAL,
	CHANNEL_DISK,
};

struct stack_figures {
	const struct function *const *frames; /* innermost first, with that of a wait */
	const uint32_t *lines;		      /* as in struct tree_node */
	size_t count;
	uint64_t hash; /* the same for stacks that look the same */
	enum wait_reason reason;
	const struct function *place; /* the one that best says where it is; or NULL */
};

/* Time that threads have spent in one state and stack, and that one waker has ended. */
struct part_figures {
	enum thread_state state;
	const struct stack_figures *stack, *waker_stack;
	const struct task *waker; /* NULL if there is none, and then it has no stack */
	bool is_waker_elsewhere;  /* in another process */
	bool has_several_wakers;  /* threads of one name, of which that is one */
	uint64_t time, count;
};

/* The parts of which the same thing can be said, longest first. */
struct cause_figures {
	enum thread_state state;
	enum wait_reason reason;
	const struct function *place; /* may be NULL */
	uint64_t time;
	const struct part_figures *parts;
	size_t part_count;

	/* Of the parts whose wakers have one place, those that last longest. */
	const struct part_figures *woken; /* the first; NULL if no part has a waker */
	uint64_t woken_time;
	bool has_several_wakers;
};

/* One slow call, or all of a probe's. */
struct slow_figures {
	struct probe probe;
	const struct call_figures *call; /* NULL in a sum */
	const char *key;		 /* NULL without `by=` */
	uint64_t duration, calls;
	uint64_t normal_time;  /* in a sum: the median of all calls */
	uint64_t normal_doubt; /* timing_resolution() if the probes dominate that, or else 0 */
	const struct cause_figures *causes; /* longest first */
	size_t cause_count;
};

/* Each kind has the figures of those before it too, but in the views of wakers only its part. */
struct slow_row {
	enum {
		SLOW_ROW_WHOLE,
		SLOW_ROW_CAUSE,
		SLOW_ROW_PART,
		SLOW_ROW_WAKER,
		SLOW_ROW_FRAME,
	} kind;
	const struct slow_figures *figures;
	const struct cause_figures *cause;
	const struct part_figures *part;
};

enum code_flow {
	FLOW_ONWARD,
	FLOW_JUMP, /* within the function */
	FLOW_CALL, /* or a jump to another function */
};

enum {
	JUMP_LANES = 5
};

/* What a row of VIEW_ANNOTATION has besides its label, which is the line or the instruction. */
struct code_row {
	bool is_source;
	uint64_t address; /* of an instruction */
	const char *file; /* "" if unknown */
	uint32_t line;
	const char *inlined; /* the function that the code was inlined from, or "" */
	enum code_flow flow;
	uint64_t target;
	const char *target_name;
	const struct function *callee; /* if the profile knows the target */
	/* The jumps that pass this row, drawn with | / \ + - and >. */
	char arrows[JUMP_LANES + 2];
};
