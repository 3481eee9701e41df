/* The rows of two snapshots, side by side. */
#include "model/change.h"
#include "model/views.h"

#include <math.h>

/* The row as it is in a profile that has nothing for it. */
static struct tree_node emptied(struct snapshot *snapshot, enum view view,
				const struct tree_node *old)
{
	struct tree_node node = { old->key,	    .depth = old->depth, .label = old->label,
				  old->function,    old->image,		 old->task,
				  .line = old->line };

	if (view == VIEW_GRAPH)
		node.timing = row_timing(view, NULL);
	if (VIEW_BIT(view) & PROBE_TOTAL_VIEWS && old->probe) {
		const struct probe_figures figures = { old->probe->probe, .key = old->probe->key };

		node.probe = arena_copy(&snapshot->arena, &figures, sizeof(figures));
	}
	return node;
}

/* The same row has the same key in both, since they share their ids. Parents come first. */
static void merge_tree(struct snapshot *snapshot, enum view view)
{
	const struct tree *before = &snapshot->before->views[view];
	struct tree *tree = &snapshot->views[view];

	tree_index(tree);
	for (uint32_t index = 1; index < before->nodes.count; index++) {
		const struct tree_node *old = tree_at(before, index);

		vec_extend(&tree->nodes, 1);
		if (!tree_find(tree, old->key)) {
			struct tree_node gone = emptied(snapshot, view, old);

			gone.parent = tree_find(tree, tree_at(before, old->parent)->key);
			vec_push(&tree->nodes, gone);
			tree_index(tree);
		}
		tree_at(tree, tree_find(tree, old->key))->old = old;
	}
}

/* `rate` has no other use in a diff, and holds the size of the change. */
static int by_change(const struct tree_node *a, const struct tree_node *b)
{
	return a->rate != b->rate ? COMPARE(b->rate, a->rate) : tree_by_total(a, b);
}

static int headings_then_change(const struct tree_node *a, const struct tree_node *b)
{
	return a->depth == 1 ? 0 : by_change(a, b);
}

/* The frames of a stack have no figures, and keep their order. */
static int probes_by_change(const struct tree_node *a, const struct tree_node *b)
{
	return a->probe ? by_change(a, b) : 0;
}

static tree_order *order_of(enum view view, const struct query *query)
{
	if (view == VIEW_GRAPH)
		return query->graph_sort == GRAPH_BY_CALL_ORDER ? NULL : by_change;
	if (VIEW_BIT(view) & PROBE_TOTAL_VIEWS)
		return probes_by_change;
	if (view == VIEW_RELATIVES)
		return headings_then_change;
	return view == VIEW_STACKS || query->sort == SORT_NAME ? tree_by_label : by_change;
}

static void compare_view(struct snapshot *snapshot, enum view view)
{
	enum row_figure figure = change_main_figure(snapshot, view);

	merge_tree(snapshot, view);
	vec_foreach(node, &snapshot->views[view].nodes) {
		if (!node->depth)
			continue;
		node->rate = (float)fabs(change_size(change_of_row(snapshot, view, node, figure)));
		/* Among the many callers with no time of their own, the total decides. */
		if (figure == ROW_SELF)
			node->rate += (float)fabs(change_size(
					      change_of_row(snapshot, view, node, ROW_TOTAL))) /
				      1000;
	}
	tree_sort(&snapshot->views[view], order_of(view, &snapshot->query));
}

void view_add_baseline(struct snapshot *snapshot)
{
	const struct snapshot *before = snapshot->before;

	for (size_t kind = 0; kind < LOSS_KIND_COUNT; kind++)
		snapshot->losses[kind] += before->losses[kind];
	for (size_t source = 0; source < SOURCE_COUNT; source++)
		snapshot->estimated[source] |= before->estimated[source];
	snapshot->probe_measures |= before->probe_measures;
	snapshot->has_dominated_rows |= before->has_dominated_rows;
	for (enum view view = 0; view < VIEW_COUNT; view++)
		if (VIEW_BIT(view) & DIFF_VIEWS)
			compare_view(snapshot, view);
}
