/* What threads wait for, and below each cause the functions of the program that wait for it. */
#include "base/clock.h"
#include "model/snapshot.h"
#include "model/views.h"
#include "model/wait_frames.h"

/* The row of its place, or that of its cause if the zoom hides the place. */
static uint32_t row_of(struct tree *tree, const struct view_input *input,
		       const struct sample_group *group)
{
	const struct named_wait *wait = view_wait_of(input, group->whole_stack);
	const struct function *place =
		wait ? wait->place
		     : function_original(view_leaf(&input->profile->catalog, group->stack));
	uint32_t cause = tree_function_child(tree, 0, wait ? wait->frame : wait_frame_running());

	return place && view_shows(&input->query->zoom, place)
		       ? tree_function_child(tree, cause, place)
		       : cause;
}

static void add_trends(struct snapshot *snapshot, struct tree *tree, const struct view_input *input)
{
	vec_foreach(group, &input->recent) {
		for (uint32_t row = row_of(tree, input, group); row;
		     row = tree_at(tree, row)->parent) {
			struct tree_node *node = tree_at(tree, row);

			node->trend = node->trend
					      ?: arena_alloc(&snapshot->arena,
							     WINDOW_SECONDS * sizeof(float));
			node->trend[group->second] += (float)group->count * (float)SECOND /
						      (float)input->window.durations[group->second];
		}
	}
}

static int by_rate_then_label(const struct tree_node *a, const struct tree_node *b)
{
	return COMPARE(b->rate, a->rate) ?: tree_by_label(a, b);
}

/* Threads that wait all the time differ only by chance, and their rows must not keep swapping. */
static void rank_steadily(struct tree *tree, uint64_t all)
{
	enum {
		STEPS = 1000
	};

	/* `rate` has no other use here. Rows that round to nothing still get their order. */
	vec_foreach(node, &tree->nodes) {
		double steps = STEPS * units_ratio(node->total, all);

		node->rate = (float)(steps < 1 ? steps : (double)(uint32_t)(steps + 0.5));
	}
	tree_sort(tree, by_rate_then_label);
}

void view_build_waits(struct snapshot *snapshot, const struct view_input *input)
{
	struct tree *tree = view_wanted(snapshot, VIEW_WAITS);

	if (!tree || input->unit != UNIT_NS)
		return;
	vec_foreach(group, view_samples(input)) {
		for (uint32_t row = row_of(tree, input, group); row;
		     row = tree_at(tree, row)->parent) {
			tree_at(tree, row)->self += group->count;
			view_add_total(tree_at(tree, row), group);
		}
	}
	add_trends(snapshot, tree, input);
	if (input->query->sort == SORT_NAME)
		tree_rank(tree, SORT_NAME);
	else
		rank_steadily(tree, snapshot->samples);
}
