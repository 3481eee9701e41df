/* Trees of sampled stacks: all of them, either way up, and those through one function. */
#include "model/snapshot.h"
#include "model/views.h"
#include "model/wait_frames.h"

/* One stack on its way into a tree. */
struct walk {
	struct tree *tree;
	const struct zoom *zoom;
	function_vec frames; /* innermost first */
	struct sample_group group;
};

/* Hangs the frames from `first` on, stepping by `direction`, below `node`. Returns the last row. */
static uint32_t add_frames(const struct walk *walk, uint32_t node, ptrdiff_t first, int direction)
{
	for (ptrdiff_t i = first; i >= 0 && i < (ptrdiff_t)walk->frames.count; i += direction) {
		if (!view_shows(walk->zoom, walk->frames.items[i]))
			continue;
		node = tree_function_child(walk->tree, node, walk->frames.items[i]);
		view_add_total(tree_at(walk->tree, node), &walk->group);
		if (!i)
			tree_at(walk->tree, node)->self += walk->group.count;
	}
	return node;
}

static uint32_t add_heading(const struct walk *walk, uint32_t parent, uint64_t id,
			    const char *label)
{
	uint32_t node = tree_child(walk->tree, parent, id);

	tree_at(walk->tree, node)->label = label;
	view_add_total(tree_at(walk->tree, node), &walk->group);
	return node;
}

static void add_inverted(const struct walk *walk)
{
	const struct task *task = walk->group.task;
	uint32_t root = add_frames(walk, 0, 0, 1);

	if (!(task->flags & TASK_UNKNOWN))
		add_heading(walk, root, hash_text(0, task->comm), task->comm);
}

/* Under recursion, callers start at the innermost call and callees at the outermost. */
static void add_relatives(const struct walk *walk, const struct function *focus)
{
	ptrdiff_t innermost = -1, outermost = -1;

	for (ptrdiff_t i = 0; i < (ptrdiff_t)walk->frames.count; i++) {
		if (function_original(walk->frames.items[i]) != focus)
			continue;
		outermost = i;
		if (innermost < 0)
			innermost = i;
	}
	if (innermost < 0)
		return;
	add_frames(walk, add_heading(walk, 0, BRANCH_CALLERS, "Callers"), innermost + 1, 1);
	if (focus == wait_frame_running())
		return;

	uint32_t callees = add_heading(walk, 0, BRANCH_CALLEES, "Callees");
	add_frames(walk, callees, outermost - 1, -1);
	if (!outermost)
		tree_at(walk->tree, callees)->self += walk->group.count;
}

/* The kernel and the libraries are the same for all who wait, so a cause's callers start at its
 * place. */
static void add_waiters(const struct walk *walk, const struct named_wait *wait)
{
	size_t first = 1;

	while (first < walk->frames.count &&
	       function_original(walk->frames.items[first]) != wait->place)
		first++;
	add_frames(walk, add_heading(walk, 0, BRANCH_CALLERS, "Callers"),
		   first < walk->frames.count ? (ptrdiff_t)first : 1, 1);
}

static int headings_then_total(const struct tree_node *a, const struct tree_node *b)
{
	/* Wakers come first, and in their own order. */
	return a->depth == 1 || a->slow ? COMPARE(!a->slow, !b->slow) : tree_by_total(a, b);
}

/* The relatives of `focus`; or, without one, all stacks from their leaves. */
static void build(struct tree *tree, const struct view_input *input, const struct function *focus)
{
	struct walk walk = { tree, .zoom = &input->query->zoom };

	for (size_t next = 0; next < view_samples(input)->count;) {
		walk.group = view_sum_next(input, !focus, &next);
		catalog_expand(&input->profile->catalog, walk.group.stack, true, &walk.frames);

		const struct named_wait *wait = view_wait_of(input, walk.group.stack);
		if (wait)
			walk.frames.items[0] = wait->frame;
		else if (focus == wait_frame_running())
			vec_insert(&walk.frames, 0, focus);
		if (wait && wait->frame == focus)
			add_waiters(&walk, wait);
		else if (focus)
			add_relatives(&walk, focus);
		else
			add_inverted(&walk);
	}
	vec_free(&walk.frames);
}

void view_build_stacks(struct snapshot *snapshot, const struct view_input *input)
{
	struct tree *stacks = view_wanted(snapshot, VIEW_STACKS);

	if (snapshot->focus && view_wanted(snapshot, VIEW_RELATIVES)) {
		build(&snapshot->views[VIEW_RELATIVES], input, snapshot->focus);
		view_add_wakers(snapshot, input);
		tree_sort(&snapshot->views[VIEW_RELATIVES], headings_then_total);
	}
	if (!stacks)
		return;
	if (input->query->inverted)
		build(stacks, input, NULL);
	else
		view_build_flame(snapshot, input);
	vec_foreach(node, &stacks->nodes)
		if (node->function && !wait_frame_with_id(node->function->id))
			node->label_place = alphabet_place(&input->profile->catalog.alphabet,
							   node->function->id);
	/* By name, so that a live flame graph holds still. */
	tree_rank(stacks, SORT_NAME);
}
