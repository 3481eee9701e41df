/* A view as weighted stacks, which is what folded text, flame graphs and pprof are made of. */
#pragma once

#include "format/export/report.h"

struct report_stack {
	VEC(const struct tree_node *) frames; /* root first; one with no function is a thread */
	/* In the view's unit. `rest` also has what hidden frames took below the last one. */
	uint64_t self, rest;
	uint64_t old_self, old_rest; /* in a diff */
};

typedef void stack_handler(void *context, const struct report_stack *stack);

/* The view must come from report_view_in(). */
void report_each_stack(const struct report *report, stack_handler *handle, void *context);
