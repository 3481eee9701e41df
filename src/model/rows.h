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
	const struct call_figures *latest; /* of a stack; may be NULL */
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
