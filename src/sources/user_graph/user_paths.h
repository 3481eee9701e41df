/* Turns the paths that BPF counts for a user call tree into timings and slowest calls. */
#pragma once

#include "session/stack_counts.h"
#include "sources/user_graph/tree_plan.h"

/* What the tree knows of a row. */
struct user_row {
	uint32_t path, parent, depth;
	const struct callee *callee;
	text_list lines;
	bool is_partial;
};

/* Start with `session` set and the rest zero. */
struct user_paths {
	struct session *session;

	/* Kept up to date by the tree. */
	const struct callee *root;
	VEC(const struct call_site *) calls; /* by number - 1 */
	struct map expanded, late; /* callees; the late ones were probed after counting began */
	struct map shed; /* the numbers of the calls that were given up, to keep to the budget */
	bool is_shedding_over; /* that did not help, so they are probed again */
	uint32_t depth;
	call_link_vec new_links; /* that the tree must have named */

	uint32_t serial;
	struct map keys; /* struct counted_path by key */
	struct map rows; /* struct user_row by path */
	u32_vec pids;	 /* that have called the root */
	uint64_t dropped;
	uint32_t new_doubts; /* enum doubt, until the tree takes them */
	bool is_too_deep;    /* a row at GRAPH_MAX_DEPTH makes calls */
	bool lacks_callees; /* under a threshold, a call of the root has outgrown or lost its log */
	bool has_news;
	uint32_t slow_calls; /* its slot, from 1 */
	uint64_t slow_sequences[GRAPH_SLOW_SLOTS];
};

/* Leaves all counts so far behind. Returns the serial that hits must carry, or 0 without room. */
uint32_t user_paths_restart(struct user_paths *paths);
void user_paths_name(struct user_paths *paths, const struct call_link *link);
void user_paths_flush(struct user_paths *paths, uint64_t time, double factor);
/* Says which calls were given up; NULL if none were. The caller frees it. */
char *user_paths_describe_shed(const struct user_paths *paths);
/* With a reset: calls that are probed again lose their marks, and may be given up once more. */
void user_paths_forget_shedding(struct user_paths *paths);
/* Whether a call of the root that took so long is among the slowest. */
bool user_paths_would_keep(const struct user_paths *paths, uint64_t duration);
/* So that the next calls can be the slowest. */
void user_paths_forget_slow_calls(struct user_paths *paths);
void user_paths_free(struct user_paths *paths);
