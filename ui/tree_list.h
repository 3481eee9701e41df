/*
 * The state of the one list-and-tree widget: cursor, expansions and filter. All of it is kept by
 * the rows' keys, so it survives each new snapshot. It draws nothing.
 */
#pragma once

#include "model/tree.h"
#include "ui/actions.h"

/* Start with the first group set and the rest zero. */
struct tree_list {
	uint32_t open_depth; /* rows above this depth start expanded */
	bool follows_end;    /* an unmoved cursor stays on the last row, not the first */

	struct map expansions; /* by key: 1 + whether it is expanded */
	char *filter;
	uint64_t cursor_key; /* 0 until the cursor is moved */
	size_t cursor, top;
	u32_vec rows; /* the nodes that show */
};

/* Must be called whenever the tree is another. */
void tree_list_update(struct tree_list *list, const struct tree *tree);
void tree_list_free(struct tree_list *list);

/* NULL if there are no rows. */
const struct tree_node *tree_list_selected(const struct tree_list *list, const struct tree *tree);
bool tree_list_is_expanded(const struct tree_list *list, const struct tree_node *node);
/* Expands whatever hides the node. */
void tree_list_select(struct tree_list *list, const struct tree *tree, uint32_t node);
void tree_list_expand_below(struct tree_list *list, const struct tree *tree, uint32_t node);
/* Returns false for an action that is not about moving, expanding or collapsing. */
bool tree_list_act(struct tree_list *list, const struct tree *tree, enum action action, int page);
/* Moves the view so that the cursor is in it. */
void tree_list_scroll(struct tree_list *list, size_t height);

/* Whether its label, image, command line or cgroup contains the text, in any case. */
bool node_matches(const struct tree_node *node, const char *text);
/* The next match after `from`, going round, or 0. It looks into collapsed rows too. */
uint32_t tree_search(const struct tree *tree, uint32_t from, const char *text, bool backwards);
/* The child with the largest total, or with the most calls; or 0. */
uint32_t tree_costliest_child(const struct tree *tree, uint32_t node);
