/* Trees of sampled stacks: all of them for the flame graph, and those through one function. */
#include "model/views.h"

/* One stack on its way into a tree. */
struct walk {
	struct tree *tree;
	const struct zoom *zoom;
	function_vec frames; /* innermost first */
	uint64_t count, calls;
};

/* Hangs the frames from `first` on, stepping by `direction`, below `node`. Returns the last row. */
static uint32_t add_frames(const struct walk *walk, uint32_t node, ptrdiff_t first, int direction)
{
	for (ptrdiff_t i = first; i >= 0 && i < (ptrdiff_t)walk->frames.count; i += direction) {
		if (!view_shows(walk->zoom, walk->frames.items[i]))
			continue;
		node = tree_function_child(walk->tree, node, walk->frames.items[i]);
		tree_at(walk->tree, node)->total += walk->count;
		tree_at(walk->tree, node)->calls += walk->calls;
		if (!i)
			tree_at(walk->tree, node)->self += walk->count;
	}
	return node;
}

static uint32_t add_heading(const struct walk *walk, uint32_t parent, const char *label)
{
	uint32_t node = tree_child(walk->tree, parent, hash_text(0, label));

	tree_at(walk->tree, node)->label = label;
	tree_at(walk->tree, node)->total += walk->count;
	tree_at(walk->tree, node)->calls += walk->calls;
	return node;
}

static void add_stack(const struct walk *walk, const struct task *task, bool inverted)
{
	if (task->flags & TASK_UNKNOWN)
		add_frames(walk, 0, inverted ? 0 : (ptrdiff_t)walk->frames.count - 1,
			   inverted ? 1 : -1);
	else if (inverted)
		add_heading(walk, add_frames(walk, 0, 0, 1), task->comm);
	else
		add_frames(walk, add_heading(walk, 0, task->comm),
			   (ptrdiff_t)walk->frames.count - 1, -1);
}

/* Under recursion, callers start at the innermost call and callees at the outermost. */
static void add_relatives(const struct walk *walk, const struct function *focus)
{
	ptrdiff_t innermost = -1, outermost = -1;

	for (ptrdiff_t i = 0; i < (ptrdiff_t)walk->frames.count; i++) {
		if (walk->frames.items[i] != focus)
			continue;
		outermost = i;
		if (innermost < 0)
			innermost = i;
	}
	if (innermost < 0)
		return;
	add_frames(walk, add_heading(walk, 0, "Callers"), innermost + 1, 1);

	uint32_t callees = add_heading(walk, 0, "Callees");
	add_frames(walk, callees, outermost - 1, -1);
	if (!outermost)
		tree_at(walk->tree, callees)->self += walk->count;
}

static int headings_then_total(const struct tree_node *a, const struct tree_node *b)
{
	return a->depth == 1 ? 0 : tree_by_total(a, b);
}

void view_build_stacks(struct snapshot *snapshot, const struct view_input *input)
{
	struct tree *stacks = view_wanted(snapshot, VIEW_STACKS);
	struct tree *relatives = snapshot->focus ? view_wanted(snapshot, VIEW_RELATIVES) : NULL;
	struct walk walk = { .zoom = &input->query->zoom };

	if (!stacks && !relatives)
		return;
	vec_foreach(group, view_samples(input)) {
		catalog_expand(&input->profile->catalog, group->stack, true, &walk.frames);
		walk.count = group->count;
		walk.calls = group->calls;
		if ((walk.tree = stacks))
			add_stack(&walk, group->task, input->query->inverted);
		if ((walk.tree = relatives))
			add_relatives(&walk, snapshot->focus);
	}
	/* By name, so that a live flame graph holds still. */
	if (stacks)
		tree_rank(stacks, SORT_NAME);
	if (relatives)
		tree_sort(relatives, headings_then_total);
	vec_free(&walk.frames);
}
