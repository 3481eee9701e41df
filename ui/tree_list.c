#include "ui/tree_list.h"

#include "base/text.h"

bool node_matches(const struct tree_node *node, const char *text)
{
	return strcasestr(node->label, text) ||
	       (node->image && strcasestr(node->image->name, text)) ||
	       (node->task &&
		(strcasestr(node->task->command, text) || strcasestr(node->task->cgroup, text)));
}

uint32_t tree_search(const struct tree *tree, uint32_t from, const char *text, bool backwards)
{
	uint32_t first = 0, last = 0, before = 0, after = 0;
	bool passed = !from;

	for (uint32_t node = 0; (node = tree_next(tree, node, true)); passed |= node == from) {
		if (!node_matches(tree_at(tree, node), text))
			continue;
		first = first ? first : node;
		last = node;
		if (passed && !after)
			after = node;
		else if (!passed && node != from)
			before = node;
	}
	return backwards ? (before ? before : last) : (after ? after : first);
}

uint32_t tree_costliest_child(const struct tree *tree, uint32_t node)
{
	uint32_t best = 0;

	tree_foreach_child(child, tree, node) {
		const struct tree_node *a = tree_at(tree, child), *b = tree_at(tree, best);

		if (!best || a->total > b->total || (a->total == b->total && a->calls > b->calls))
			best = child;
	}
	return best;
}

bool tree_list_is_expanded(const struct tree_list *list, const struct tree_node *node)
{
	uint64_t chosen = map_value(&list->expansions, node->key);

	return node->first_child && (chosen ? chosen == 2 : node->depth <= list->open_depth);
}

static void set_expanded(struct tree_list *list, const struct tree_node *node, bool expanded)
{
	if (node->first_child || node->flags & COUNT_UNOPENED)
		map_insert(&list->expansions, node->key)->value = 1 + expanded;
}

enum relevance {
	HIDDEN,
	ABOVE_MATCH,
	MATCH
};

/* A filter keeps the matches, the way down to them, and what is below them. */
static uint8_t *apply_filter(const struct tree *tree, const char *filter)
{
	uint8_t *marks = xcalloc(tree->nodes.count, 1);

	/* A parent always comes before its children. */
	for (uint32_t index = 1; index < tree->nodes.count; index++) {
		const struct tree_node *node = tree_at(tree, index);

		if (marks[node->parent] != MATCH && !node_matches(node, filter))
			continue;
		marks[index] = MATCH;
		for (uint32_t above = node->parent; above && !marks[above];
		     above = tree_at(tree, above)->parent)
			marks[above] = ABOVE_MATCH;
	}
	return marks;
}

static void move_to(struct tree_list *list, const struct tree *tree, size_t row)
{
	if (!list->rows.count)
		return;
	list->cursor = MIN(row, list->rows.count - 1);
	list->cursor_key = tree_at(tree, list->rows.items[list->cursor])->key;
}

void tree_list_update(struct tree_list *list, const struct tree *tree)
{
	uint8_t *marks = list->filter ? apply_filter(tree, list->filter) : NULL;
	bool descend = true;

	list->rows.count = 0;
	for (uint32_t node = 0; (node = tree_next(tree, node, descend));) {
		enum relevance relevance = marks ? marks[node] : MATCH;

		if (relevance != HIDDEN)
			vec_push(&list->rows, node);
		descend = relevance == ABOVE_MATCH ||
			  (relevance == MATCH && !tree->is_flat &&
			   tree_list_is_expanded(list, tree_at(tree, node)));
	}
	free(marks);
	if (!list->rows.count)
		return;
	if (!list->cursor_key) {
		list->cursor = list->follows_end ? list->rows.count - 1 : 0;
		return;
	}

	/*
	 * A row that has been collapsed away leaves the cursor to its parent; one that is filtered
	 * out, to the first row; one that is gone, to its successor.
	 */
	uint32_t selected = tree_find(tree, list->cursor_key);
	size_t row = list->rows.count;
	for (uint32_t node = selected; node && row == list->rows.count;
	     node = tree_at(tree, node)->parent)
		row = u32_vec_find(&list->rows, node);
	move_to(list, tree, row < list->rows.count ? row : selected ? 0 : list->cursor);
}

void tree_list_free(struct tree_list *list)
{
	map_free(&list->expansions);
	vec_free(&list->rows);
	text_replace(&list->filter, NULL);
}

const struct tree_node *tree_list_selected(const struct tree_list *list, const struct tree *tree)
{
	return list->cursor < list->rows.count ? tree_at(tree, list->rows.items[list->cursor])
					       : NULL;
}

void tree_list_select(struct tree_list *list, const struct tree *tree, uint32_t node)
{
	if (!node)
		return;
	list->cursor_key = tree_at(tree, node)->key;
	while ((node = tree_at(tree, node)->parent))
		set_expanded(list, tree_at(tree, node), true);
	tree_list_update(list, tree);
}

void tree_list_expand_below(struct tree_list *list, const struct tree *tree, uint32_t node)
{
	uint32_t depth = tree_at(tree, node)->depth;

	do
		set_expanded(list, tree_at(tree, node), true);
	while ((node = tree_next(tree, node, true)) && tree_at(tree, node)->depth > depth);
	tree_list_update(list, tree);
}

static bool act_on_tree(struct tree_list *list, const struct tree *tree, enum action action,
			uint32_t index)
{
	const struct tree_node *node = tree_at(tree, index);
	bool is_expanded = tree_list_is_expanded(list, node);

	if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL) {
		map_free(&list->expansions);
		list->open_depth = action == ACTION_EXPAND_ALL ? UINT32_MAX : 0;
	} else if ((action == ACTION_EXPAND && !is_expanded) ||
		   (action == ACTION_COLLAPSE && is_expanded)) {
		set_expanded(list, node, !is_expanded);
		list->cursor_key = node->key;
	} else if (action == ACTION_EXPAND) {
		tree_list_select(list, tree, node->first_child);
	} else if (action == ACTION_COLLAPSE || action == ACTION_PARENT) {
		tree_list_select(list, tree, node->parent);
	} else if (action == ACTION_COSTLIEST) {
		tree_list_select(list, tree, tree_costliest_child(tree, index));
	} else {
		return false;
	}
	tree_list_update(list, tree);
	return true;
}

bool tree_list_act(struct tree_list *list, const struct tree *tree, enum action action, int page)
{
	long rows = action_rows(action, MAX(page, 1));

	if (list->cursor >= list->rows.count)
		return false;
	if (!rows)
		return act_on_tree(list, tree, action, list->rows.items[list->cursor]);
	move_to(list, tree, (size_t)MAX((long)list->cursor + rows, 0));
	/* Back where it began, the cursor lets go of its row again. */
	if (action == (list->follows_end ? ACTION_LAST : ACTION_FIRST))
		list->cursor_key = 0;
	return true;
}

void tree_list_scroll(struct tree_list *list, size_t height)
{
	list->top = MIN(list->top, list->rows.count - MIN(height, list->rows.count));
	list->top = MIN(list->top, list->cursor);
	if (height && list->cursor >= list->top + height)
		list->top = list->cursor - height + 1;
}
