#include "model/tree.h"

static uint32_t first_unindexed(const struct tree *tree)
{
	return (uint32_t)tree->by_key.count + 1;
}

void tree_index(struct tree *tree)
{
	for (uint32_t index = first_unindexed(tree); index < tree->nodes.count; index++)
		map_insert(&tree->by_key, tree_at(tree, index)->key)->value = index;
}

uint32_t tree_add_function(struct tree *tree, const struct function *function)
{
	vec_extend(&tree->nodes, 1);
	vec_push(&tree->nodes, { .key = hash_mix(tree_at(tree, 0)->key, function->id),
				 .depth = 1,
				 .label = function->name,
				 .function = function,
				 .image = function->image });
	return (uint32_t)tree->nodes.count - 1;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint64_t id)
{
	vec_extend(&tree->nodes, 1);
	tree_index(tree);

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

struct ordering {
	const struct tree *tree;
	tree_order *order;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct tree_node *a = tree_at(ordering->tree, *(const uint32_t *)left),
			       *b = tree_at(ordering->tree, *(const uint32_t *)right);

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);

	int result = ordering->order(a, b);
	return result ? result : COMPARE(a, b);
}

void tree_sort(struct tree *tree, tree_order *order)
{
	u32_vec sorted = { 0 };

	for (uint32_t index = 1; index < tree->nodes.count; index++)
		vec_push(&sorted, index);
	if (order && sorted.count)
		qsort_r(sorted.items, sorted.count, vec_item_size(&sorted), compare_nodes,
			&(struct ordering){ tree, order });
	tree_link(tree, &sorted);
	vec_free(&sorted);
}

void tree_link(struct tree *tree, const u32_vec *order)
{
	vec_extend(&tree->next_siblings, tree->nodes.count);
	tree->is_flat = true;
	vec_foreach(node, &tree->nodes) {
		node->first_child = 0;
		tree->is_flat &= !node->parent;
	}
	for (size_t i = order->count; i--;) {
		uint32_t index = order->items[i];
		struct tree_node *parent =
			tree_at(tree, tree->is_flat ? 0 : tree_at(tree, index)->parent);

		tree->next_siblings.items[index] = parent->first_child;
		parent->first_child = index;
	}
}

void tree_free(struct tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->next_siblings);
	map_free(&tree->by_key);
}

uint32_t tree_find(const struct tree *tree, uint64_t key)
{
	for (uint32_t index = first_unindexed(tree); index < tree->nodes.count; index++)
		if (tree_at(tree, index)->key == key)
			return index;
	return (uint32_t)map_value(&tree->by_key, key);
}

uint32_t tree_next(const struct tree *tree, uint32_t index, bool descend)
{
	if (tree_is_empty(tree))
		return 0;
	if (index && tree->is_flat)
		return tree_next_sibling(tree, index);
	if (descend && tree_at(tree, index)->first_child)
		return tree_at(tree, index)->first_child;
	while (index && !tree_next_sibling(tree, index))
		index = tree_at(tree, index)->parent;
	return tree_next_sibling(tree, index);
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
