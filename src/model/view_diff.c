/* The rows of two snapshots, side by side. */
#include "model/snapshot.h"
#include "model/views.h"

#include <math.h>

/* The same row has the same key in both, since they share their ids. Parents come first. */
static void merge_tree(struct tree *tree, const struct tree *before)
{
	for (uint32_t index = 1; index < before->nodes.count; index++) {
		const struct tree_node *old = tree_at(before, index);

		vec_extend(&tree->nodes, 1);
		if (!tree_find(tree, old->key)) {
			vec_push(&tree->nodes,
				 { .key = old->key,
				   .parent = tree_find(tree, tree_at(before, old->parent)->key),
				   .depth = old->depth,
				   .label = old->label,
				   .function = old->function,
				   .image = old->image,
				   .task = old->task });
			map_insert(&tree->by_key, old->key)->value = tree->nodes.count - 1;
		}
		tree_at(tree, tree_find(tree, old->key))->old_self = old->self;
		tree_at(tree, tree_find(tree, old->key))->old_total = old->total;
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

void view_add_baseline(struct snapshot *snapshot, const struct snapshot *before)
{
	enum sort_key sort = snapshot->query.sort;

	snapshot->is_diff = true;
	snapshot->old_samples = before->samples;
	for (size_t kind = 0; kind < LOSS_KIND_COUNT; kind++)
		snapshot->losses[kind] += before->losses[kind];
	for (enum view view = 0; view < VIEW_COUNT; view++) {
		struct tree *tree = &snapshot->views[view];

		tree_index(tree);
		if (!(VIEW_BIT(view) & SAMPLE_VIEWS))
			continue;
		merge_tree(tree, &before->views[view]);
		vec_foreach(node, &tree->nodes) {
			double self = fabs(snapshot_change(snapshot, node->old_self, node->self));
			double total =
				fabs(snapshot_change(snapshot, node->old_total, node->total));

			/* Among the many callers with no time of their own, the total decides. */
			node->rate = (float)(sort == SORT_TOTAL || view == VIEW_RELATIVES
						     ? total
						     : self + total / 1000);
		}
		tree_sort(tree, view == VIEW_RELATIVES			   ? headings_then_change
				: view == VIEW_STACKS || sort == SORT_NAME ? tree_by_label
									   : by_change);
	}
}
