#include "model/tree.h"

uint32_t tree_child(struct tree *tree, uint32_t parent, uint64_t id)
{
	vec_extend(&tree->nodes, 1);

	const struct tree_node *above = tree_at(tree, parent);
	uint64_t key = hash_mix(above->key, id);
	struct map_entry *entry = map_insert(&tree->by_key, key);

	if (!entry->value) {
		entry->value = tree->nodes.count;
		vec_push(&tree->nodes,
			 { .key = key, .parent = parent, .depth = above->depth + 1, .label = "" });
	}
	return (uint32_t)entry->value;
}

uint32_t tree_function_row(struct tree *tree, uint32_t parent, uint64_t id,
			   const struct function *function)
{
	uint32_t child = tree_child(tree, parent, id);
	struct tree_node *node = tree_at(tree, child);

	node->function = function;
	node->image = function->image;
	node->label = function->name;
	return child;
}

uint32_t tree_function_child(struct tree *tree, uint32_t parent, const struct function *function)
{
	return tree_function_row(tree, parent, function->id, function);
}

static int compare_nodes(const void *left, const void *right, void *order)
{
	const struct tree_node *a = *(struct tree_node *const *)left,
			       *b = *(struct tree_node *const *)right;

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);

	int result = (**(tree_order **)order)(a, b);
	return result ? result : COMPARE(a, b);
}

void tree_sort(struct tree *tree, tree_order *order)
{
	VEC(struct tree_node *) sorted = { 0 };

	vec_foreach(node, &tree->nodes) {
		node->first_child = 0;
		if (node->depth)
			vec_push(&sorted, node);
	}
	if (order && sorted.count)
		qsort_r(sorted.items, sorted.count, vec_item_size(&sorted), compare_nodes, &order);
	for (size_t i = sorted.count; i--;) {
		struct tree_node *node = sorted.items[i], *parent = tree_at(tree, node->parent);

		node->next_sibling = parent->first_child;
		parent->first_child = (uint32_t)(node - tree->nodes.items);
	}
	vec_free(&sorted);
}

void tree_free(struct tree *tree)
{
	vec_free(&tree->nodes);
	map_free(&tree->by_key);
}

uint32_t tree_find(const struct tree *tree, uint64_t key)
{
	return (uint32_t)map_value(&tree->by_key, key);
}

uint32_t tree_next(const struct tree *tree, uint32_t index, bool descend)
{
	if (tree_is_empty(tree))
		return 0;
	if (descend && tree_at(tree, index)->first_child)
		return tree_at(tree, index)->first_child;
	while (index && !tree_at(tree, index)->next_sibling)
		index = tree_at(tree, index)->parent;
	return tree_at(tree, index)->next_sibling;
}

const struct tree_node *tree_top_of(const struct tree *tree, const struct tree_node *node)
{
	while (node->depth > 1)
		node = tree_at(tree, node->parent);
	return node;
}

int tree_by_label(const struct tree_node *a, const struct tree_node *b)
{
	return strcmp(a->label, b->label);
}

int tree_by_self(const struct tree_node *a, const struct tree_node *b)
{
	return a->self != b->self ? COMPARE(b->self, a->self) : tree_by_total(a, b);
}

int tree_by_total(const struct tree_node *a, const struct tree_node *b)
{
	if (a->total != b->total)
		return COMPARE(b->total, a->total);
	return a->self != b->self ? COMPARE(b->self, a->self) : tree_by_label(a, b);
}

int tree_by_calls(const struct tree_node *a, const struct tree_node *b)
{
	return COMPARE(b->calls, a->calls);
}
