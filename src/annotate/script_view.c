#include "annotate/script_view.h"

#include "model/views.h"

struct call {
	bool is_found, is_innermost;
	uint32_t line;
};

/* In a file from pprof, a function may be inlined in some places and called in others. */
static bool is_same(const struct function *frame, const struct function *function)
{
	return function_original(frame) == function ||
	       (!function_is_in_script(frame) && frame->name == function->name &&
		frame->file == function->file);
}

/* The innermost call of the function. */
static struct call find_call(const struct catalog *catalog, uint32_t stack,
			     const struct function *function)
{
	for (bool is_innermost = true; stack; stack = catalog->stacks.items[stack].parent) {
		const struct location *frame = catalog_frame(catalog, stack);

		for (size_t i = frame->functions.count; i--; is_innermost = false)
			if (is_same(catalog->functions.items[frame->functions.items[i]], function))
				return (struct call){ true, is_innermost,
						      catalog_line(catalog, frame, i) };
	}
	return (struct call){ 0 };
}

static struct tree_node *row_of(struct snapshot *snapshot, const struct function *function,
				const text_list *lines, uint32_t line)
{
	struct tree *tree = &snapshot->views[VIEW_ANNOTATION];
	uint32_t row = tree_child(tree, 0, line);
	struct tree_node *node = tree_at(tree, row);
	const struct code_row code = { true, .file = function->file, .line = line, .inlined = "",
				       .target_name = "" };

	if (node->code)
		return node;
	node->code = arena_copy(&snapshot->arena, &code, sizeof(code));
	if (!line)
		node->label = "(code without a line number)";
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
	uint32_t first = function->first_line, last = function->last_line;
	struct view_input input;

	snapshot->code.name = function->name;
	snapshot->code.note = arena_text(&snapshot->arena, note);
	snapshot->code.has_source = lines->count;
	snapshot->code.form = CODE_SOURCE;
	view_input_init(&input, profile, &snapshot->query);
	vec_foreach(group, view_samples(&input)) {
		struct call call = find_call(catalog, group->stack, function);

		if (!call.is_found)
			continue;

		struct tree_node *row = row_of(snapshot, function, lines, call.line);
		row->total += group->count;
		row->self += call.is_innermost ? group->count : 0;
		snapshot->code.samples += group->count;
		/* pprof does not say where a function ends, and not always where it starts. */
		if (!function->last_line && call.line >= MAX(function->first_line, 1)) {
			first = MIN(first ?: call.line, call.line);
			last = MAX(last, call.line);
		}
	}
	for (uint32_t line = MAX(first, 1); line <= MIN(last, lines->count); line++)
		row_of(snapshot, function, lines, line);
	view_input_free(&input);
	tree_sort(&snapshot->views[VIEW_ANNOTATION], by_line);
}

task_vec script_view_tasks(const struct profile *profile, const struct function *function)
{
	struct map ids = { 0 };
	task_vec tasks = { 0 };

	map_foreach(entry, &profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT])
		if (!map_find(&ids, pair_high(entry->key)) &&
		    find_call(&profile->catalog, pair_low(entry->key), function).is_found)
			map_insert(&ids, pair_high(entry->key));
	map_foreach(id, &ids)
		vec_push(&tasks, profile->catalog.tasks.items[id->key]);
	map_free(&ids);
	return tasks;
}
