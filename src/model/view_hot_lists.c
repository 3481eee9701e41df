/* The flat lists of where samples fall: by symbol, image, process and thread. */
#include "base/clock.h"
#include "model/views.h"

struct list_builder {
	struct snapshot *snapshot;
	const struct view_input *input;
	enum view view;
	struct tree *tree;
	u32_vec function_rows; /* by function id; saves a hash lookup a frame */
	u64_vec last_group;    /* by row: the last group that counted towards its total */
	uint64_t group_serial;
	function_vec frames;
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

/* The row that a frame counts towards, or 0. */
static uint32_t frame_row(struct list_builder *builder, const struct function *function)
{
	uint32_t *row = &builder->function_rows.items[function->id];

	if (*row || !view_shows(&builder->input->query->zoom, function))
		return *row;
	if (builder->view == VIEW_SYMBOLS)
		*row = tree_add_function(builder->tree, function);
	else if (!(function->flags & FUNCTION_MARKER))
		*row = image_row(builder->tree, function->image);
	return *row;
}

static bool is_by_task(const struct list_builder *builder)
{
	return builder->view == VIEW_PROCESSES || builder->view == VIEW_THREADS;
}

static uint32_t self_row(struct list_builder *builder, const struct sample_group *group)
{
	const struct catalog *catalog = &builder->input->profile->catalog;
	const struct function *function = view_leaf(catalog, group->stack);
	uint32_t caller = catalog->stacks.items[group->stack].parent;

	/* A wait ends in a marker, which is in no image. */
	if (builder->view == VIEW_IMAGES && function->flags & FUNCTION_MARKER && caller)
		function = view_leaf(catalog, caller);
	if (!is_by_task(builder))
		return frame_row(builder, function);
	return view_shows(&builder->input->query->zoom, function) ? task_row(builder, group->task)
								  : 0;
}

static void add_total(struct list_builder *builder, uint32_t row, const struct sample_group *group)
{
	vec_extend(&builder->last_group, (size_t)row + 1);
	/* Recursion puts a row into a stack many times, and it counts once. */
	if (row && builder->last_group.items[row] != builder->group_serial) {
		tree_at(builder->tree, row)->total += group->count;
		tree_at(builder->tree, row)->calls += group->calls;
	}
	builder->last_group.items[row] = builder->group_serial;
}

static void add_group(struct list_builder *builder, const struct sample_group *group)
{
	uint32_t row = self_row(builder, group);

	if (row)
		tree_at(builder->tree, row)->self += group->count;
	builder->group_serial++;
	if (is_by_task(builder)) {
		add_total(builder, task_row(builder, group->task), group);
		return;
	}
	catalog_expand(&builder->input->profile->catalog, group->stack, false, &builder->frames);
	vec_foreach(frame, &builder->frames)
		add_total(builder, frame_row(builder, *frame), group);
}

static void add_to_trend(struct list_builder *builder, const struct sample_group *group)
{
	uint32_t row = self_row(builder, group);

	if (!row)
		return;

	struct tree_node *node = tree_at(builder->tree, row);
	if (!node->trend)
		node->trend =
			arena_alloc(&builder->snapshot->arena, WINDOW_SECONDS * sizeof(float));
	node->trend[group->second] += (float)group->count * (float)SECOND /
				      (float)builder->input->window.durations[group->second];
}

static void build_list(struct snapshot *snapshot, const struct view_input *input, enum view view)
{
	struct list_builder builder = { snapshot, input, view,
					.tree = view_wanted(snapshot, view) };

	if (!builder.tree)
		return;
	vec_extend(&builder.function_rows, input->profile->catalog.functions.count);
	vec_foreach(group, view_samples(input))
		add_group(&builder, group);
	vec_foreach(group, &input->recent)
		add_to_trend(&builder, group);
	tree_rank(builder.tree, input->query->sort);
	vec_free(&builder.function_rows);
	vec_free(&builder.last_group);
	vec_free(&builder.frames);
}

void view_build_hot_lists(struct snapshot *snapshot, const struct view_input *input)
{
	for (enum view view = VIEW_SYMBOLS; view <= VIEW_THREADS; view++)
		build_list(snapshot, input, view);
}
