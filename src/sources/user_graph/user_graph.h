/* The graph's roots in user code. They share the pane, the settings and the status with ftrace's.
 */
#pragma once

#include "sources/ftrace/tracing.h"
#include "sources/user_graph/user_tree.h"

struct user_graph {
	struct tree_context context; /* first, so that a tree leads back here */
	struct tracing *tracing;
	VEC(struct user_tree *) trees;
	uint32_t kernel_generation;
	char *failure; /* why the last root could not be had, if that is the machine's fault */
};

void user_graph_init(struct user_graph *graph, struct stack_counts *counts,
		     struct tracing *tracing);
void user_graph_free(struct user_graph *graph);

/* Takes any setting of user roots. */
void user_graph_request(struct user_graph *graph, enum setting setting, const char *text);
/* The roots as IMAGE:FUNCTION, one a line. */
NEVER_NULL char *user_graph_describe(const struct user_graph *graph);

void user_graph_replace_scope(struct user_graph *graph);
void user_graph_add_process(struct user_graph *graph);
void user_graph_forget_counts(struct user_graph *graph);
/* `budget` is a share of one CPU for all trees, or 0. Returns by when to call it again. */
uint64_t user_graph_update(struct user_graph *graph, double budget);
/* After stack_counts_collect(): emits what is new, and returns the CPU time that it has cost. */
uint64_t user_graph_report(struct user_graph *graph, uint64_t time);
void user_graph_stop(struct user_graph *graph);
