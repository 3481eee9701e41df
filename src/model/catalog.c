#include "model/catalog.h"

#include "base/text.h"

#include <stdatomic.h>

struct task_store {
	atomic_uint references;
	struct arena arena;
	struct map texts;
};

struct task_store *task_store_share(struct task_store *store)
{
	store->references++;
	return store;
}

void task_store_release(struct task_store *store)
{
	if (!store || --store->references)
		return;
	map_free(&store->texts);
	arena_free(&store->arena);
	free(store);
}

struct generation catalog_start_generation(struct catalog *catalog)
{
	struct generation old = { catalog->task_store, catalog->tasks, catalog->stacks };

	catalog->task_store = task_store_share(NEW(struct task_store));
	catalog->tasks = (task_vec){ 0 };
	catalog->stacks = (catalog_stack_vec){ 0 };
	vec_extend(&catalog->tasks, 1);
	vec_extend(&catalog->stacks, 1);
	return old;
}

void generation_free(struct generation *generation)
{
	task_store_release(generation->task_store);
	vec_free(&generation->tasks);
	vec_free(&generation->stacks);
}

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){ 0 };
	catalog_start_generation(catalog);
	vec_extend(&catalog->images, 1);
	vec_extend(&catalog->functions, 1);
	vec_extend(&catalog->locations, 1);
	vec_extend(&catalog->paths, 1);
}

void catalog_free(struct catalog *catalog)
{
	generation_free(
		&(struct generation){ catalog->task_store, catalog->tasks, catalog->stacks });
	vec_free(&catalog->images);
	vec_free(&catalog->functions);
	vec_free(&catalog->locations);
	vec_free(&catalog->real_functions);
	vec_free(&catalog->paths);
	alphabet_free(&catalog->alphabet);
	map_free(&catalog->texts);
	map_free(&catalog->script_functions);
	arena_free(&catalog->arena);
}

static const char *shared_text(struct map *texts, struct arena *arena, const char *text)
{
	struct map_entry *entry = map_insert(texts, hash_text(0, text));

	if (!entry->pointer) {
		char *clean = text_sanitize(text);

		entry->pointer = arena_text(arena, clean);
		free(clean);
	}
	return entry->pointer;
}

const char *catalog_text(struct catalog *catalog, const char *text)
{
	return shared_text(&catalog->texts, &catalog->arena, text);
}

static bool define_image(struct catalog *catalog, struct image image)
{
	if (image.id != catalog->images.count)
		return false;
	image.name = catalog_text(catalog, image.name);
	image.path = catalog_text(catalog, image.path);
	image.build_id = catalog_text(catalog, image.build_id);
	image.language = catalog_text(catalog, image.language);
	catalog->has_scripts |= image.kind == IMAGE_SCRIPT;
	vec_push(&catalog->images, arena_copy(&catalog->arena, &image, sizeof(image)));
	return true;
}

static void link_to_original(struct catalog *catalog, struct function *function)
{
	uint64_t key = hash_text(
		hash_mix(function->image_id, pair_key(function->first_line, function->last_line)),
		function->name);

	key = hash_mix(key, function->address);
	if (function_is_inlined(function))
		function->original = map_pointer(&catalog->script_functions, key);
	else
		map_insert(&catalog->script_functions, key)->pointer = function;
}

static bool define_function(struct catalog *catalog, struct function function)
{
	if (function.id != catalog->functions.count ||
	    !catalog_has(&catalog->images, function.image_id))
		return false;
	function.image = catalog->images.items[function.image_id];
	function.name = catalog_text(catalog, function.name);
	function.note = catalog_text(catalog, function.note);
	function.file = function_is_in_script(&function) ? function.image->path
							 : catalog_text(catalog, function.file);
	function.original = NULL;

	struct function *kept = arena_copy(&catalog->arena, &function, sizeof(function));
	if (function_is_in_script(kept))
		link_to_original(catalog, kept);
	vec_push(&catalog->functions, kept);
	return true;
}

static bool define_task(struct catalog *catalog, struct task task)
{
	struct task_store *store = catalog->task_store;

	if (task.id != catalog->tasks.count)
		return false;
	task.comm = shared_text(&store->texts, &store->arena, task.comm);
	task.process_comm = shared_text(&store->texts, &store->arena, task.process_comm);
	task.cgroup = shared_text(&store->texts, &store->arena, task.cgroup);
	task.command = shared_text(&store->texts, &store->arena, task.command);
	vec_push(&catalog->tasks, arena_copy(&store->arena, &task, sizeof(task)));
	return true;
}

static bool define_location(struct catalog *catalog, struct location location)
{
	struct numbers *functions = &location.functions;

	if (!location.id || location.id > catalog->locations.count || !functions->count ||
	    functions->count > MAX_INLINE_DEPTH || location.lines.count > functions->count ||
	    !catalog_has(&catalog->images, location.image_id))
		return false;
	for (size_t i = 0; i < functions->count; i++)
		if (!catalog_has(&catalog->functions, functions->items[i]))
			return false;
	functions->items =
		arena_copy(&catalog->arena, functions->items, functions->count * sizeof(uint64_t));
	if (location.lines.count)
		location.lines.items = arena_copy(&catalog->arena, location.lines.items,
						  location.lines.count * sizeof(uint64_t));
	vec_extend(&catalog->locations, location.id + 1);
	catalog->locations.items[location.id] = location;
	vec_extend(&catalog->real_functions, location.id + 1);
	catalog->real_functions.items[location.id] =
		function_original(catalog->functions.items[functions->items[0]])->id;
	return true;
}

static bool define_stack(struct catalog *catalog, struct stack stack)
{
	if (stack.id != catalog->stacks.count || stack.parent >= stack.id ||
	    !catalog_has(&catalog->locations, stack.location))
		return false;

	struct catalog_stack parent = catalog->stacks.items[stack.parent];
	if (parent.depth >= MAX_STACK_DEPTH)
		return false;
	vec_push(&catalog->stacks, { stack.parent, stack.location, (uint16_t)(parent.depth + 1),
				     (uint16_t)(parent.flags | stack.flags) });
	return true;
}

static bool define_path(struct catalog *catalog, struct call_path path)
{
	if (path.id != catalog->paths.count || path.parent >= path.id ||
	    !catalog_has(&catalog->functions, path.function))
		return false;

	uint32_t depth = catalog->paths.items[path.parent].depth + 1;
	if (depth > MAX_STACK_DEPTH)
		return false;
	vec_push(&catalog->paths, { path.parent, depth, catalog->functions.items[path.function] });
	return true;
}

bool catalog_define(struct catalog *catalog, const struct event *event)
{
	switch (event->kind) {
	case EVENT_IMAGE:
		return define_image(catalog, event->image);
	case EVENT_FUNCTION:
		return define_function(catalog, event->function);
	case EVENT_TASK:
		return define_task(catalog, event->task);
	case EVENT_LOCATION:
		return define_location(catalog, event->location);
	case EVENT_STACK:
		return define_stack(catalog, event->stack);
	case EVENT_CALL_PATH:
		return define_path(catalog, event->call_path);
	default:
		return false;
	}
}

void catalog_expand(const struct catalog *catalog, uint32_t stack, bool with_inlined,
		    function_vec *frames)
{
	frames->count = 0;
	for (; stack; stack = catalog->stacks.items[stack].parent) {
		struct numbers functions = catalog_frame(catalog, stack)->functions;

		for (size_t i = with_inlined ? functions.count : 1; i--;)
			vec_push(frames, catalog->functions.items[functions.items[i]]);
	}
}

uint32_t catalog_line(const struct catalog *catalog, const struct location *location, size_t index)
{
	if (index < location->lines.count)
		return (uint32_t)location->lines.items[index];
	return !index && catalog->images.items[location->image_id]->kind == IMAGE_SCRIPT
		       ? (uint32_t)location->address
		       : 0;
}

void catalog_expand_lines(const struct catalog *catalog, uint32_t stack, u32_vec *lines)
{
	lines->count = 0;
	for (; stack; stack = catalog->stacks.items[stack].parent)
		for (size_t i = catalog_frame(catalog, stack)->functions.count; i--;)
			vec_push(lines, catalog_line(catalog, catalog_frame(catalog, stack), i));
}
