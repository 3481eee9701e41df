/* All sampled stacks, root first. The callers that stacks share are walked only once. */
#include "model/snapshot.h"
#include "model/wide_stacks.h"

/* Where a stack last ended up, and below which top row. */
struct placing {
	uint32_t heading, row;
};

struct flame_builder {
	struct tree *tree;
	const struct view_input *input;
	const struct catalog *catalog;
	const struct query *query;
	struct wide_stacks wide;
	struct placing *placings; /* by stack */
	u32_vec unplaced;
	const struct task *last_task;
	uint32_t last_heading; /* of that task */
};

static uint32_t heading_row(struct flame_builder *builder, const struct task *task)
{
	bool by_thread = builder->query->detail.by_thread;

	if (task->flags & TASK_UNKNOWN)
		return 0;
	if (task == builder->last_task)
		return builder->last_heading;

	uint32_t row =
		tree_child(builder->tree, 0,
			   by_thread ? pair_key(task->birth, task->tid) : hash_text(0, task->comm));
	struct tree_node *node = tree_at(builder->tree, row);

	/* After an exec or a rename, a thread's latest name stands for all. */
	if (!node->task || node->task->id < task->id) {
		node->label = task->comm;
		node->task = by_thread ? task : NULL;
	}
	builder->last_task = task;
	return builder->last_heading = row;
}

/* For one of the functions of a location. */
static uint32_t frame_row(struct flame_builder *builder, uint32_t row,
			  const struct location *location, size_t index)
{
	const struct function *function =
		builder->catalog->functions.items[location->functions.items[index]];

	if (!view_shows(&builder->query->zoom, function))
		return row;
	if (!builder->query->detail.by_line)
		return tree_function_child(builder->tree, row, function);
	row = tree_function_row(builder->tree, row, pair_key(location->id, (uint32_t)index),
				function);
	tree_at(builder->tree, row)->line = catalog_line(builder->catalog, location, index);
	tree_at(builder->tree, row)->address = location->address;
	return row;
}

/* The row of the innermost frame that shows. */
static uint32_t place_stack(struct flame_builder *builder, const struct task *task, uint32_t stack)
{
	const struct catalog *catalog = builder->catalog;
	uint32_t heading = heading_row(builder, task);

	for (; stack && builder->placings[stack].heading != heading + 1;
	     stack = catalog->stacks.items[stack].parent)
		if (wide_stacks_have(&builder->wide, stack))
			vec_push(&builder->unplaced, stack);

	uint32_t row = stack ? builder->placings[stack].row : heading;
	while (builder->unplaced.count) {
		stack = builder->unplaced.items[--builder->unplaced.count];

		const struct named_wait *wait = view_wait_of(builder->input, stack);
		if (wait)
			row = tree_function_child(builder->tree, row, wait->frame);
		for (size_t i = 0; !wait && i < catalog_frame(catalog, stack)->functions.count; i++)
			row = frame_row(builder, row, catalog_frame(catalog, stack), i);
		builder->placings[stack] = (struct placing){ heading + 1, row };
	}
	return row;
}

static bool shows_leaf(const struct flame_builder *builder, uint32_t stack)
{
	struct numbers ids = catalog_frame(builder->catalog, stack)->functions;

	return view_shows(&builder->query->zoom,
			  builder->catalog->functions.items[ids.items[ids.count - 1]]);
}

static void add_group(struct flame_builder *builder, struct sample_group group)
{
	uint32_t row = place_stack(builder, group.task, group.stack);
	bool is_wide = wide_stacks_have(&builder->wide, group.stack);

	if (!row && is_wide)
		return;
	vec_extend(&builder->tree->nodes, 1);
	if (is_wide && shows_leaf(builder, group.stack))
		tree_at(builder->tree, row)->self += group.count;
	view_add_total(tree_at(builder->tree, row), &group);
}

static int by_time(const void *left, const void *right)
{
	const struct track_sample *a = left, *b = right;

	return COMPARE(a->time, b->time);
}

static void add_track(struct flame_builder *builder, struct snapshot *snapshot,
		      const struct view_input *input)
{
	double scale =
		input->unit == UNIT_SAMPLES ? (double)input->grain / snapshot->sample_weight : 1;

	vec_foreach(sample, &input->profile->track) {
		const struct task *task = builder->catalog->tasks.items[sample->task];
		uint32_t stack = view_shown_stack(input, task, sample->stack);

		if (stack && shows_leaf(builder, stack))
			vec_push(&snapshot->track,
				 { sample->time, scale_count(sample->weight, scale),
				   place_stack(builder, task, stack) });
	}
	vec_sort(&snapshot->track, by_time);
	/* A file without times has all its samples at one. */
	if (snapshot->track.count &&
	    snapshot->track.items[0].time == vec_last(&snapshot->track)->time)
		vec_free(&snapshot->track);
}

/* Each is behind a chain of cache misses. In a loop of its own, many chains are under way at once.
 */
static void prefetch_innermost_frames(const struct view_input *input)
{
	vec_foreach(group, view_samples(input))
		__builtin_prefetch(
			catalog_frame(&input->profile->catalog, group->stack)->functions.items);
}

void view_build_flame(struct snapshot *snapshot, const struct view_input *input)
{
	const struct catalog *catalog = &input->profile->catalog;
	struct tree *tree = &snapshot->views[VIEW_STACKS];
	struct flame_builder builder = { tree,
					 input,
					 catalog,
					 input->query,
					 wide_stacks_find(input, input->query->detail.most_frames),
					 .placings = xcalloc(catalog->stacks.count,
							     sizeof(struct placing)) };

	prefetch_innermost_frames(input);
	for (size_t next = 0; next < view_samples(input)->count;)
		add_group(&builder, view_sum_next(input, true, &next));
	snapshot->narrowest_frame = builder.wide.narrowest;
	if (input->query->detail.by_thread && !input->has_holdings)
		add_track(&builder, snapshot, input);
	/* A parent always comes before its children. */
	for (size_t row = tree->nodes.count; row--;) {
		const struct tree_node *node = &tree->nodes.items[row];

		if (node->parent) {
			tree_at(tree, node->parent)->total += node->total;
			tree_at(tree, node->parent)->calls += node->calls;
			tree_at(tree, node->parent)->rate += node->rate;
		}
	}
	wide_stacks_free(&builder.wide);
	free(builder.placings);
	vec_free(&builder.unplaced);
}
