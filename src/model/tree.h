/* The one shape that every view has. A flat list is a tree of one level. */
#pragma once

#include "base/map.h"
#include "model/counts.h"
#include "model/query.h"
#include "model/rows.h"

/* Each view fills in the fields that it has a use for; see enum view. */
struct tree_node {
	uint64_t key;		      /* the same for the same row in every snapshot */
	uint32_t parent, first_child; /* indexes; 0 is the root, or none */
	uint32_t depth;		      /* 1 at the top */
	uint32_t label_place;	      /* in the alphabet, if that is known; else 0 */
	const char *label;
	const struct function *function;
	const struct image *image;
	const struct task *task;
	uint64_t self, total, calls, time;
	const struct tree_node *old; /* in a diff: the same row before, unless there was none */
	float rate;
	uint32_t flags; /* enum count_flag */
	uint32_t line;	/* in a probe's stack, or where the query asks for it; else 0 */
	union {
		float *trend;	  /* self samples a second, for each second of the window */
		uint64_t address; /* as linked, where the query asks for lines; or 0 */
		const struct timing *timing;
		const struct kept_call *call; /* without its steps */
		const struct traced_hit *hit;
		const struct probe_figures *probe;
		const struct call_figures *probed_call;
		const struct slow_row *slow;
		struct code_row *code;
		enum message_level level;
	};
};

/* A zeroed tree is empty. Nodes move when one is added. */
struct tree {
	VEC(struct tree_node) nodes;
	/* By node. Apart from the nodes, so that a walk does not wait for each in turn. */
	u32_vec next_siblings;
	bool is_flat;	   /* as of the last sort */
	struct map by_key; /* of the first nodes, or of all after tree_index() */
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
/* Adds a function that is known to be new at the top, and spares the cost of indexing it. */
uint32_t tree_add_function(struct tree *tree, const struct function *function);
/* Makes tree_find() quick for those rows too. */
void tree_index(struct tree *tree);
/* Links the siblings, which must be done before the tree is read. NULL: as they were added. */
void tree_sort(struct tree *tree, tree_order *order);
/* The same as tree_sort() with tree_by_self() and its like, and much faster on a large tree. */
void tree_rank(struct tree *tree, enum sort_key sort);
/* Links the siblings as they come in `order`, which lists every node but the root. */
void tree_link(struct tree *tree, const u32_vec *order);
void tree_free(struct tree *tree);

/* The index of the node with this key, or 0. */
uint32_t tree_find(const struct tree *tree, uint64_t key);
/* The top row that tree_child() has added under this id, or 0. */
#define tree_find_top(tree, id) tree_find(tree, hash_mix(0, id))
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

static inline uint32_t tree_index_of(const struct tree *tree, const struct tree_node *node)
{
	return (uint32_t)(node - tree->nodes.items);
}

/* 0 for the last one. */
static inline uint32_t tree_next_sibling(const struct tree *tree, uint32_t index)
{
	return tree->next_siblings.items[index];
}

/* Of a row of a script: where it is, if rows differ by that; else where its function starts. */
static inline uint32_t tree_source_line(const struct tree_node *node)
{
	return node->line ?: node->function->first_line;
}

static inline bool tree_is_empty(const struct tree *tree)
{
	return tree->nodes.count < 2;
}

#define tree_foreach_child(child, tree, index)                                                     \
	for (uint32_t child = (tree)->nodes.count ? tree_at(tree, index)->first_child : 0; child;  \
	     child = tree_next_sibling(tree, child))
