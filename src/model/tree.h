/* The one shape that every view has. A flat list is a tree of one level. */
#pragma once

#include "base/map.h"
#include "model/counts.h"

struct traced_hit {
	struct function_hit event;
	const struct function *caller;
};

/* Each view fills in the fields that it has a use for; see enum view. */
struct tree_node {
	uint64_t key; /* the same for the same row in every snapshot */
	uint32_t parent, first_child, next_sibling; /* indexes; 0 is the root, or none */
	uint32_t depth;				    /* 1 at the top */
	const char *label;
	const struct function *function;
	const struct image *image;
	const struct task *task;
	uint64_t self, total, calls, time;
	uint64_t old_self, old_total; /* in a diff */
	float rate;
	uint32_t flags; /* enum count_flag */
	union {
		float *trend; /* self samples a second, for each second of the window */
		const struct timing *timing;
		const struct kept_call *call; /* without its steps */
		const struct traced_hit *hit;
		const struct probe_figures *probe;
		const struct call_figures *probed_call;

		struct code_row *code;
		enum message_level level;
	};
};

/* A zeroed tree is empty. Nodes move when one is added. */
struct tree {
	VEC(struct tree_node) nodes;
	struct map by_key;
};

/* Negative if `a` comes first. */
typedef int tree_order(const struct tree_node *a, const struct tree_node *b);

/* Finds or adds the child that `id` tells apart from its siblings. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint64_t id);
/* The same, for a row that shows a function. */
uint32_t tree_function_row(struct tree *tree, uint32_t parent, uint64_t id,
			   const struct function *function);
/* The same, where the function itself tells the row apart. */
uint32_t tree_function_child(struct tree *tree, uint32_t parent, const struct function *function);
/* Links the siblings, which must be done before the tree is read. NULL: as they were added. */
void tree_sort(struct tree *tree, tree_order *order);
void tree_free(struct tree *tree);

/* The index of the node with this key, or 0. */
uint32_t tree_find(const struct tree *tree, uint64_t key);
/* The next node from top to bottom, or 0 at the end. Start with 0. */
uint32_t tree_next(const struct tree *tree, uint32_t index, bool descend);

/* The node's ancestor at depth 1, or itself. */
const struct tree_node *tree_top_of(const struct tree *tree, const struct tree_node *node);

int tree_by_self(const struct tree_node *a, const struct tree_node *b);
int tree_by_total(const struct tree_node *a, const struct tree_node *b);
int tree_by_calls(const struct tree_node *a, const struct tree_node *b);
int tree_by_label(const struct tree_node *a, const struct tree_node *b);

static inline struct tree_node *tree_at(const struct tree *tree, uint32_t index)
{
	return &tree->nodes.items[index];
}

static inline bool tree_is_empty(const struct tree *tree)
{
	return tree->nodes.count < 2;
}

#define tree_foreach_child(child, tree, index)                                                     \
	for (uint32_t child = (tree)->nodes.count ? tree_at(tree, index)->first_child : 0; child;  \
	     child = tree_at(tree, child)->next_sibling)
