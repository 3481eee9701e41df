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
	u32_vec last_callers;  /* by row: the last stack of callers that it was met in */
	u32_vec caller_rows;   /* of that stack, each once */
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

static uint32_t seek_row(struct list_builder *builder, uint32_t stack)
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

/* The row that a stack's innermost frame counts towards, or 0. */
static inline uint32_t frame_row(struct list_builder *builder, uint32_t stack)
{
	uint32_t row = builder->function_rows.items[catalog_leaf(builder->catalog, stack)];

	return row && !builder->input->waits.count ? row : seek_row(builder, stack);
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

static void add_by_task(struct list_builder *builder)
{
	for (size_t next = 0; next < view_samples(builder->input)->count;) {
		struct sample_group sum = view_sum_next(builder->input, true, &next);
		uint32_t row = self_row(builder, &sum);

		if (row)
			tree_at(builder->tree, row)->self += sum.count;
		row = row ?: task_row(builder, sum.task);
		view_add_total(tree_at(builder->tree, row), &sum);
	}
}

/* Whether a row has yet to be met among these callers. Recursion puts it there many times. */
static bool is_new_in(const struct list_builder *builder, uint32_t row, uint32_t callers)
{
	return row && (!callers || builder->last_callers.items[row] != callers);
}

static void list_callers(struct list_builder *builder, uint32_t callers)
{
	builder->caller_rows.count = 0;
	for (uint32_t frame = callers; frame;
	     frame = builder->catalog->stacks.items[frame].parent) {
		uint32_t row = frame_row(builder, frame);

		if (is_new_in(builder, row, callers)) {
			builder->last_callers.items[row] = callers;
			vec_push(&builder->caller_rows, row);
		}
	}
}

static uint32_t callers_of(const struct list_builder *builder, size_t group)
{
	return builder->catalog->stacks.items[view_samples(builder->input)->items[group].stack]
		.parent;
}

/* Most stacks differ only in their innermost frame, and the rest is walked once for them all. */
static void add_by_frame(struct list_builder *builder)
{
	size_t count = view_samples(builder->input)->count;

	vec_extend(&builder->last_callers, builder->catalog->functions.count + WAIT_FRAME_COUNT);
	for (size_t next = 0; next < count;) {
		uint32_t callers = callers_of(builder, next);
		struct sample_group all = { 0 };

		list_callers(builder, callers);
		while (next < count && callers_of(builder, next) == callers) {
			struct sample_group sum = view_sum_next(builder->input, false, &next);
			uint32_t self = self_row(builder, &sum),
				 innermost = frame_row(builder, sum.stack);

			if (self)
				tree_at(builder->tree, self)->self += sum.count;
			if (is_new_in(builder, innermost, callers))
				view_add_total(tree_at(builder->tree, innermost), &sum);
			view_add_group(&all, &sum);
		}
		vec_foreach(row, &builder->caller_rows)
			view_add_total(tree_at(builder->tree, *row), &all);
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
	if (is_by_task(&builder))
		add_by_task(&builder);
	else
		add_by_frame(&builder);
	add_trends(&builder, &snapshot->arena);
	tree_rank(builder.tree, input->query->sort);
	vec_free(&builder.function_rows);
	vec_free(&builder.last_callers);
	vec_free(&builder.caller_rows);
}

void view_build_hot_lists(struct snapshot *snapshot, const struct view_input *input)
{
	for (enum view view = 0; view < VIEW_COUNT; view++)
		if (VIEW_BIT(view) & HOT_LIST_VIEWS)
			build_list(snapshot, input, view);
}
