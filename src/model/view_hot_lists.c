/* The flat lists of where samples fall: by symbol, image, process and thread. */
#include "base/clock.h"
#include "model/snapshot.h"
#include "model/views.h"
#include "model/wait_frames.h"

struct list_builder {
	const struct view_input *input;
	const struct catalog *catalog;
	enum view view;
	struct tree *tree;
	u32_vec function_rows; /* by function id; saves a hash lookup a frame */
	u32_vec last_stack;    /* by row: the last stack that counted towards its total */
	uint32_t wait_rows[WAIT_FRAME_COUNT];
};

static uint32_t task_row(struct list_builder *builder, const struct task *task)
{
	bool by_thread = builder->view == VIEW_THREADS;
	uint32_t row = tree_child(builder->tree, 0,
				  pair_key(task->birth, by_thread ? task->tid : task->pid));
	struct tree_node *node = tree_at(builder->tree, row);

	/* After an exec or a rename, the latest name stands for all. */
	if (!node->task || node->task->id < task->id) {
		node->task = task;
		node->label = by_thread ? task->comm : task->process_comm;
	}
	return row;
}

static uint32_t image_row(struct tree *tree, const struct image *image)
{
	uint32_t row = tree_child(tree, 0, image->id);

	tree_at(tree, row)->image = image;
	tree_at(tree, row)->label = image->name;
	return row;
}

static uint32_t add_row(struct list_builder *builder, uint32_t id)
{
	const struct function *function = builder->catalog->functions.items[id];

	if (!view_shows(&builder->input->query->zoom, function))
		return 0;
	if (builder->view == VIEW_IMAGES)
		return function->flags & FUNCTION_MARKER
			       ? 0
			       : image_row(builder->tree, function->image);

	uint32_t row = tree_add_function(builder->tree, function);
	tree_at(builder->tree, row)->label_place = alphabet_place(&builder->catalog->alphabet, id);
	return row;
}

/* The row that a stack's innermost frame counts towards, or 0. */
static uint32_t frame_row(struct list_builder *builder, uint32_t stack)
{
	uint32_t id = catalog_leaf(builder->catalog, stack),
		 *row = &builder->function_rows.items[id];
	const struct named_wait *wait = view_wait_of(builder->input, stack);

	if (wait && wait_frame_with_id(wait->frame->id) && builder->view == VIEW_SYMBOLS) {
		row = &builder->wait_rows[wait_frame_index(wait->frame->id)];
		return *row ?: (*row = tree_add_function(builder->tree, wait->frame));
	}
	return *row ?: (*row = add_row(builder, id));
}

static bool is_by_task(const struct list_builder *builder)
{
	return builder->view == VIEW_PROCESSES || builder->view == VIEW_THREADS;
}

static uint32_t self_row(struct list_builder *builder, const struct sample_group *group)
{
	const struct zoom *zoom = &builder->input->query->zoom;
	uint32_t stack = group->stack;

	if (is_by_task(builder))
		return view_shows_all(zoom) || view_shows(zoom, view_leaf(builder->catalog, stack))
			       ? task_row(builder, group->task)
			       : 0;
	/* A wait ends in a marker, which is in no image. */
	if (builder->view == VIEW_IMAGES &&
	    view_leaf(builder->catalog, stack)->flags & FUNCTION_MARKER)
		stack = builder->catalog->stacks.items[stack].parent ?: stack;
	return frame_row(builder, stack);
}

static void add_group(struct list_builder *builder, const struct sample_group *group)
{
	uint32_t row = self_row(builder, group);

	if (row)
		tree_at(builder->tree, row)->self += group->count;
	if (is_by_task(builder)) {
		row = row ?: task_row(builder, group->task);
		view_add_total(tree_at(builder->tree, row), group);
		return;
	}
	for (uint32_t frame = group->stack; frame;
	     frame = builder->catalog->stacks.items[frame].parent) {
		row = frame_row(builder, frame);
		vec_extend(&builder->last_stack, (size_t)row + 1);
		/* Recursion puts a row into a stack many times, and it counts once. */
		if (row && builder->last_stack.items[row] != group->stack)
			view_add_total(tree_at(builder->tree, row), group);
		builder->last_stack.items[row] = group->stack;
	}
}

static void add_trends(struct list_builder *builder, struct arena *arena)
{
	const struct view_input *input = builder->input;
	size_t count = builder->tree->nodes.count;
	float(*trends)[WINDOW_SECONDS] =
		input->recent.count ? arena_alloc(arena, count * sizeof(*trends)) : NULL;

	vec_foreach(group, &input->recent) {
		uint32_t row = self_row(builder, group);

		if (row < count)
			trends[row][group->second] += (float)group->count * (float)SECOND /
						      (float)input->window.durations[group->second];
	}
	for (uint32_t row = 1; trends && row < count; row++)
		tree_at(builder->tree, row)->trend = trends[row];
}

static void build_list(struct snapshot *snapshot, const struct view_input *input, enum view view)
{
	struct list_builder builder = { input, &input->profile->catalog, view,
					.tree = view_wanted(snapshot, view) };

	if (!builder.tree)
		return;
	vec_extend(&builder.function_rows, builder.catalog->functions.count);
	if (view == VIEW_SYMBOLS)
		vec_reserve(&builder.tree->nodes, builder.catalog->functions.count);
	for (size_t next = 0; next < view_samples(input)->count;) {
		struct sample_group sum = view_sum_next(input, is_by_task(&builder), &next);

		add_group(&builder, &sum);
	}
	add_trends(&builder, &snapshot->arena);
	tree_rank(builder.tree, input->query->sort);
	vec_free(&builder.function_rows);
	vec_free(&builder.last_stack);
}

void view_build_hot_lists(struct snapshot *snapshot, const struct view_input *input)
{
	for (enum view view = 0; view < VIEW_COUNT; view++)
		if (VIEW_BIT(view) & HOT_LIST_VIEWS)
			build_list(snapshot, input, view);
}
