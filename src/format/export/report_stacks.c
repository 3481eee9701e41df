#include "format/export/report_stacks.h"

static uint64_t weigh_probe(const struct report *report, const struct tree_node *node)
{
	if (report->view->unit != REPORT_SUM)
		return node->calls;

	uint64_t sum = node->probe->totals.sum;
	/* A flame has no room for a negative sum. */
	if (node->probe->probe.measures & MEASURE_SUM_IS_SIGNED && (int64_t)sum < 0)
		return 0;
	return node->probe->probe.measures & MEASURE_REAL_SUM ? scale_count(sum, 1 / REAL_SUM_SCALE)
							      : sum;
}

/* `node` is of that snapshot, or NULL. */
static struct stack_weight weigh_side(const struct report *report, const struct snapshot *side,
				      const struct tree_node *node)
{
	enum view view = report->view->view;

	if (!node)
		return (struct stack_weight){ 0 };
	if (view == VIEW_SLOW_SUM)
		return (struct stack_weight){ node->total, node->total };
	if (view == VIEW_PROBES || view == VIEW_FUNCTIONS) {
		uint64_t amount = node->depth == 2 ? weigh_probe(report, node) : 0;

		return (struct stack_weight){ amount, amount };
	}

	const struct tree *tree = &side->views[view];
	uint64_t rest = node->total;
	tree_foreach_child(child, tree, tree_index_of(tree, node))
		rest -= MIN(tree_at(tree, child)->total, rest);
	return (struct stack_weight){ report->view->branch == BRANCH_CALLERS ? rest : node->self,
				      rest };
}

/* Returns whether the row weighs anything. */
static bool weigh_row(const struct report *report, uint32_t row, struct report_stack *stack)
{
	const struct tree_node *node = tree_at(report_tree(report), row);

	stack->weight = weigh_side(report, report->snapshot, node);
	stack->old = weigh_side(report, report->snapshot->before, node->old);
	return stack->weight.self || stack->weight.rest || stack->old.self || stack->old.rest;
}

/* None for a row that ends no stack. */
static u32_vec frames_of(const struct report *report, uint32_t row)
{
	const struct tree *tree = report_tree(report);
	u32_vec rows = { 0 };

	switch (report->view->view) {
	case VIEW_SLOW_SUM:
		tree_foreach_child(frame, tree, row)
			if (tree_at(tree, row)->slow->kind == SLOW_ROW_PART)
				vec_insert(&rows, 0, frame);
		return rows;
	case VIEW_PROBES:
		return report_probe_stack(tree, row);
	case VIEW_FUNCTIONS:
		vec_push(&rows, row);
		vec_push(&rows, tree_at(tree, row)->parent);
		return rows;
	default:
		return report_path(report, row);
	}
}

void report_each_stack(const struct report *report, stack_handler *handle, void *context)
{
	const struct tree *tree = report_tree(report);
	const struct function *focus = report->view->branch ? report->snapshot->focus : NULL;
	struct tree_node root = { .function = focus }, key = { 0 };
	struct report_stack stack = { 0 };
	size_t shared = focus ? 1 : 0;

	/* Callers and callees grow from the function itself, for which their heading stands. */
	if (focus && report_branch(report)) {
		root.label = focus->name;
		root.image = focus->image;
		vec_push(&stack.frames, &root);
		weigh_row(report, report_branch(report), &stack);
		handle(context, &stack);
	}
	for (uint32_t row = 0; (row = report_next_row(report, row));) {
		u32_vec rows =
			weigh_row(report, row, &stack) ? frames_of(report, row) : (u32_vec){ 0 };

		stack.frames.count = MIN(shared, stack.frames.count);
		vec_foreach(frame, &rows)
			vec_push(&stack.frames, tree_at(tree, *frame));
		if (rows.count && report->view->view == VIEW_PROBES &&
		    tree_at(tree, row)->probe->key) {
			key.function = tree_at(tree, row)->probe->key;
			key.label = key.function->name;
			key.image = key.function->image;
			vec_push(&stack.frames, &key);
		}
		if (rows.count)
			handle(context, &stack);
		vec_free(&rows);
	}
	vec_free(&stack.frames);
}

void report_each_sample(const struct report *report, stack_handler *handle, void *context)
{
	struct report_stack stack = { 0 };

	if (report->view->view != VIEW_STACKS || !report->snapshot->track.count) {
		report_each_stack(report, handle, context);
		return;
	}
	vec_foreach(sample, &report->snapshot->track) {
		u32_vec rows = report_path(report, sample->row);

		stack.frames.count = 0;
		vec_foreach(frame, &rows)
			vec_push(&stack.frames, tree_at(report_tree(report), *frame));
		stack.weight = (struct stack_weight){ sample->amount, sample->amount };
		stack.time = sample->time;
		handle(context, &stack);
		vec_free(&rows);
	}
	vec_free(&stack.frames);
}
