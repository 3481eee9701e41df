/* All sampled stacks, root first. The callers that stacks share are walked only once. */
#include "model/views.h"

/* Where a stack last ended up, and below which thread name. */
struct placing {
	const char *comm;
	uint32_t row;
};

struct flame_builder {
	struct tree *tree;
	const struct catalog *catalog;
	const struct zoom *zoom;
	struct placing *placings; /* by stack */
	u32_vec unplaced;
};

static uint32_t heading_row(struct tree *tree, const struct task *task)
{
	if (task->flags & TASK_UNKNOWN)
		return 0;

	uint32_t row = tree_child(tree, 0, hash_text(0, task->comm));
	tree_at(tree, row)->label = task->comm;
	return row;
}

/* The row of the innermost frame that shows. */
static uint32_t place_stack(struct flame_builder *builder, const struct task *task, uint32_t stack)
{
	const struct catalog *catalog = builder->catalog;
	const char *comm = task->flags & TASK_UNKNOWN ? "" : task->comm;

	for (; stack && builder->placings[stack].comm != comm;
	     stack = catalog->stacks.items[stack].parent)
		vec_push(&builder->unplaced, stack);

	uint32_t row = stack ? builder->placings[stack].row : heading_row(builder->tree, task);
	while (builder->unplaced.count) {
		stack = builder->unplaced.items[--builder->unplaced.count];

		struct numbers ids = catalog_frame(catalog, stack)->functions;
		for (size_t i = 0; i < ids.count; i++)
			if (view_shows(builder->zoom, catalog->functions.items[ids.items[i]]))
				row = tree_function_child(builder->tree, row,
							  catalog->functions.items[ids.items[i]]);
		builder->placings[stack] = (struct placing){ comm, row };
	}
	return row;
}

static void add_group(struct flame_builder *builder, struct sample_group group)
{
	uint32_t row = place_stack(builder, group.task, group.stack);
	struct numbers ids = catalog_frame(builder->catalog, group.stack)->functions;

	if (!row)
		return;
	view_add_total(tree_at(builder->tree, row), &group);
	if (view_shows(builder->zoom, builder->catalog->functions.items[ids.items[ids.count - 1]]))
		tree_at(builder->tree, row)->self += group.count;
}

void view_build_flame(struct tree *tree, const struct view_input *input)
{
	const struct catalog *catalog = &input->profile->catalog;
	struct flame_builder builder = { tree, catalog, &input->query->zoom,
					 .placings = xcalloc(catalog->stacks.count,
							     sizeof(struct placing)) };

	for (size_t next = 0; next < view_samples(input)->count;)
		add_group(&builder, view_sum_next(input, true, &next));
	/* A parent always comes before its children. */
	for (size_t row = tree->nodes.count; row--;) {
		const struct tree_node *node = &tree->nodes.items[row];

		if (node->parent) {
			tree_at(tree, node->parent)->total += node->total;
			tree_at(tree, node->parent)->calls += node->calls;
			tree_at(tree, node->parent)->rate += node->rate;
		}
	}
	free(builder.placings);
	vec_free(&builder.unplaced);
}
