/* The timed tree below one user function. Its probes follow what is expanded. */
#pragma once

#include "sources/user_graph/shedding.h"
#include "sources/user_graph/user_paths.h"

/* What all trees share. */
struct tree_context {
	struct session *session;
	uint32_t depth;
	uint64_t threshold;  /* shorter calls of a root are not counted */
	uint32_t generation; /* a new one starts all counts from zero */
	void (*new_generation)(struct tree_context *context, uint64_t since);
};

struct user_tree {
	struct tree_context *context;
	struct probe_spec spec;
	char *title;	      /* IMAGE:FUNCTION; NULL until it is found */
	struct probe_set set; /* when it is reshaped, the counts start again */
	struct user_paths paths;
	struct shedding shedding;
	double shed_at_limit; /* the budget under which calls were given up */
	call_link_vec links;
	u32_vec opened; /* paths */
	text_list notes;
	size_t site_count;
	struct error failure; /* or empty */

	uint64_t restarted_at;
	uint64_t threshold; /* since then */
	uint32_t planned_depth;
	bool needs_plan, is_planning, is_released;
	bool starts_a_generation; /* with its next news; until then the old counts stay on screen */

	/* These belong to the job while there is one. */
	struct call_map map;
	tree_batch_vec batches;
};

/* Takes over the spec. */
struct user_tree *user_tree_create(struct tree_context *context, struct probe_spec spec);
/* It is freed once its job, if any, is done. */
void user_tree_release(struct user_tree *tree);

/* Starts planning its probes afresh, if the depth, its rows or its indirect calls ask for that. */
void user_tree_update(struct user_tree *tree);
/* Does nothing for a path of another tree. */
void user_tree_expand(struct user_tree *tree, uint32_t path, bool is_expanded);
