#include "format/export/report_stacks.h"

static void weigh_row(const struct report *report, uint32_t row, struct report_stack *stack)
{
	const struct tree *tree = report_tree(report);
	const struct tree_node *node = tree_at(tree, row);
	bool is_callers = report->view->branch == BRANCH_CALLERS;

	stack->rest = node->total;
	stack->old_rest = node->old_total;
	tree_foreach_child(child, tree, row) {
		stack->rest -= MIN(tree_at(tree, child)->total, stack->rest);
		stack->old_rest -= MIN(tree_at(tree, child)->old_total, stack->old_rest);
	}
	stack->self = is_callers ? stack->rest : node->self;
	stack->old_self = is_callers ? stack->old_rest : node->old_self;
}

/* Returns the rows of the frames; none for a row that ends no stack. */
static u32_vec describe_row(const struct report *report, uint32_t row, struct report_stack *stack)
{
	const struct tree *tree = report_tree(report);
	const struct tree_node *node = tree_at(tree, row);
	u32_vec rows = { 0 };

	if (report->view->view == VIEW_SLOW_SUM) {
		stack->self = stack->rest = node->total;
		tree_foreach_child(frame, tree, row)
			if (node->slow->kind == SLOW_ROW_PART)
				vec_insert(&rows, 0, frame);
		return rows;
	}
	if (report->view->view != VIEW_PROBES && report->view->view != VIEW_FUNCTIONS) {
		weigh_row(report, row, stack);
		return stack->rest || stack->old_rest || stack->self ? report_path(report, row)
								     : rows;
	}
	stack->self = stack->rest = node->calls;
	if (node->depth != 2)
		return rows;
	if (report->view->unit == REPORT_SUM) {
		stack->self = stack->rest = node->probe->totals.sum;
		/* A flame has no room for a negative sum. */
		if (!stack->self || (node->probe->probe.measures & MEASURE_SUM_IS_SIGNED &&
				     (int64_t)stack->self < 0))
			return rows;
		if (node->probe->probe.measures & MEASURE_REAL_SUM)
			stack->self = stack->rest = scale_count(stack->self, 1 / REAL_SUM_SCALE);
	}
	if (report->view->view == VIEW_PROBES)
		return report_probe_stack(tree, row);
	vec_push(&rows, row);
	vec_push(&rows, node->parent);
	return rows;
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
		u32_vec rows = describe_row(report, row, &stack);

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
