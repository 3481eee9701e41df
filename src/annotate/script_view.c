#include "annotate/script_view.h"

#include "model/views.h"

/* The part of the stack that ends in the innermost call of the function, or 0. */
static uint32_t find_call(const struct catalog *catalog, uint32_t stack,
			  const struct function *function)
{
	while (stack && catalog_leaf(catalog, stack) != function->id)
		stack = catalog->stacks.items[stack].parent;
	return stack;
}

static struct tree_node *row_of(struct snapshot *snapshot, const struct function *function,
				const text_list *lines, uint32_t line)
{
	struct tree *tree = &snapshot->views[VIEW_ANNOTATION];
	uint32_t row = tree_child(tree, 0, line);
	struct tree_node *node = tree_at(tree, row);
	const struct code_row code = { true, .file = function->image->path, .line = line,
				       .inlined = "", .target_name = "" };

	if (node->code)
		return node;
	node->code = arena_copy(&snapshot->arena, &code, sizeof(code));
	if (!line)
		node->label = "(code of no line)";
	else if (line <= lines->count)
		node->label = arena_text(&snapshot->arena, lines->items[line - 1]);
	return node;
}

static int by_line(const struct tree_node *a, const struct tree_node *b)
{
	return COMPARE(a->code->line, b->code->line);
}

void script_view_build(const text_list *lines, const char *note, const struct function *function,
		       const struct profile *profile, struct snapshot *snapshot)
{
	const struct catalog *catalog = &profile->catalog;
	struct view_input input;

	snapshot->code.name = function->name;
	snapshot->code.note = arena_text(&snapshot->arena, note);
	snapshot->code.has_source = lines->count;
	snapshot->code.form = CODE_SOURCE;
	for (uint32_t line = MAX(function->first_line, 1);
	     line <= MIN(function->last_line, lines->count); line++)
		row_of(snapshot, function, lines, line);
	view_input_init(&input, profile, &snapshot->query);
	vec_foreach(group, view_samples(&input)) {
		uint32_t call = find_call(catalog, group->stack, function);

		if (!call)
			continue;

		struct tree_node *row = row_of(snapshot, function, lines,
					       (uint32_t)catalog_frame(catalog, call)->address);
		row->total += group->count;
		row->self += call == group->stack ? group->count : 0;
		snapshot->code.samples += group->count;
	}
	view_input_free(&input);
	tree_sort(&snapshot->views[VIEW_ANNOTATION], by_line);
}

task_vec script_view_tasks(const struct profile *profile, const struct function *function)
{
	struct map ids = { 0 };
	task_vec tasks = { 0 };

	map_foreach(entry, &profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT])
		if (!map_find(&ids, pair_high(entry->key)) &&
		    find_call(&profile->catalog, pair_low(entry->key), function))
			map_insert(&ids, pair_high(entry->key));
	map_foreach(id, &ids)
		vec_push(&tasks, profile->catalog.tasks.items[id->key]);
	map_free(&ids);
	return tasks;
}
