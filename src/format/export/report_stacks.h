/* A view as weighted stacks, which is what folded text, flame graphs and pprof are made of. */
#pragma once

#include "format/export/report.h"

/* In the view's unit; see report_count(). `rest` also has what hidden frames took below the last.
 */
struct stack_weight {
	uint64_t self, rest;
};

struct report_stack {
	VEC(const struct tree_node *) frames; /* root first; one with no function is a thread */
	struct stack_weight weight, old;      /* the second in a diff */
	uint64_t time;			      /* of a single sample; else 0 */
};

typedef void stack_handler(void *context, const struct report_stack *stack);

/* Makes whole numbers of a run of amounts, so that any stretch of it adds up to within 1. */
struct running_count {
	uint64_t amount, count;
};

static inline uint64_t running_count_add(struct running_count *run, const struct report *report,
					 const struct snapshot *side, uint64_t amount)
{
	uint64_t earlier = run->count;

	run->count = report_count(report, side, run->amount += amount);
	return run->count - earlier;
}

/* The view must come from report_view_in(). */
void report_each_stack(const struct report *report, stack_handler *handle, void *context);
/* Each sample in order of time, if the snapshot has them; else the same. */
void report_each_sample(const struct report *report, stack_handler *handle, void *context);
