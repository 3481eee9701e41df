/* The timed tree below one user function. Its probes follow what is unfolded. */
#pragma once

#include "session/uprobes/attachment.h"
#include "session/uprobes/slicer.h"
#include "sources/user_graph/user_paths.h"

/* What all trees share. */
struct tree_context {
	struct stack_counts *counts;
	uint32_t depth;
	double share; /* of the budget, for each tree */
	bool is_paused;
	uint32_t generation; /* a new one starts all counts from zero */
	void (*new_generation)(struct tree_context *context, uint64_t since);
};

/* Bodies that were attached together. */
struct tree_batch {
	struct user_tree *tree;
	struct hooks *hooks;
	struct map bodies;
	bool is_needed; /* counting waits for it; else it is still on its way in */
};

struct user_tree {
	struct tree_context *context;
	struct probe_spec spec;
	char *title; /* IMAGE:FUNCTION; NULL until it is found */
	struct slicer slicer;
	struct user_paths paths;
	VEC(struct tree_batch *) batches; /* the first has the root */
	call_link_vec links;
	u32_vec opened; /* paths */
	text_list notes;
	size_t site_count;
	struct error failure; /* or empty */

	uint64_t restarted_at;
	uint32_t planned_depth;
	bool needs_plan, is_planning, is_released, is_stopped;
	bool has_changed_shape;	  /* so its counts must start again, once the probes are in */
	bool starts_a_generation; /* with its next news; until then the old counts stay on screen */
	bool has_started, has_missed_calls, was_suspended;

	struct call_map map; /* belongs to the job while there is one */
};

/* Takes over the spec. */
struct user_tree *user_tree_create(struct tree_context *context, struct probe_spec spec);
/* It is freed once its job, if any, is done. */
void user_tree_release(struct user_tree *tree);

/* Brings it in line with its context, its budget and what is unfolded. */
void user_tree_steer(struct user_tree *tree);
/* Does nothing for a path of another tree. */
void user_tree_fold(struct user_tree *tree, uint32_t path, bool is_unfolded);
/* Detaches everything, in the background. The last counts can still be reported. */
void user_tree_stop(struct user_tree *tree);
