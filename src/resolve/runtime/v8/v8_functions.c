#include "resolve/runtime/v8/v8_functions.h"

#include "base/text.h"
#include "resolve/runtime/v8/v8_strings.h"

/* In the flags of a ScopeInfo. They say which of its optional words are there. */
enum {
	SCOPE_TYPE = 0xf,
	HAS_CLASS_VARIABLE = 1 << 10,
	HAS_FUNCTION_NAME = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,
};

enum {
	/* From this many on, the names of the variables are in a table of their own. */
	MANY_LOCALS = 75,
	MOST_LOCALS = 1 << 24,
	/* A longer one is minified, and its number does not tell which function is meant. */
	LONGEST_WRITTEN_LINE = 120,
};

struct scope {
	uint64_t name, inferred_name; /* 0 for none */
	int32_t start, end;	      /* in the source */
};

uint64_t v8_function_bytecode(struct v8_heap *heap, const struct v8_object *shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t pointer = v8_field(shared, layout->shared.data);
	struct v8_object data;

	if (shared->type != layout->types.shared)
		return 0;
	if (v8_heap_read(heap, pointer, &data) == layout->types.code)
		v8_heap_read(heap, pointer = v8_field(&data, layout->code.data), &data);
	if (data.type == layout->types.interpreter_data)
		v8_heap_read(heap, pointer = v8_field(&data, layout->interpreter_bytecode), &data);
	return data.type == layout->types.bytecode ? pointer : 0;
}

static uint64_t scope_word(struct v8_heap *heap, const struct v8_object *scope, int32_t index)
{
	int32_t offset = (index + 1) * V8_WORD;

	return offset < V8_OBJECT_HEAD
		       ? v8_field(scope, offset)
		       : process_memory_number(&heap->memory, scope->address + (uint64_t)offset,
					       V8_WORD);
}

static bool read_scope(struct v8_heap *heap, uint64_t pointer, struct scope *scope)
{
	const typeof(heap->layout->scope) *layout = &heap->layout->scope;
	struct v8_object info;

	if (v8_heap_read(heap, pointer, &info) != heap->layout->types.scope_info)
		return false;

	uint64_t first = scope_word(heap, &info, 0);
	int32_t flags = layout->are_flags_raw ? (int32_t)first : v8_integer(first);
	int32_t locals = v8_integer(scope_word(heap, &info, layout->local_count));
	if (locals < 0 || locals > MOST_LOCALS)
		return false;

	/* Each variable has a name and a word of properties. */
	int32_t next = layout->first_variable + ((flags & SCOPE_TYPE) == layout->module_type) +
		       (locals < MANY_LOCALS ? locals : 1) + locals +
		       !!(flags & HAS_CLASS_VARIABLE);
	*scope = (struct scope){ 0 };
	if (flags & HAS_FUNCTION_NAME) {
		scope->name = scope_word(heap, &info, next);
		next += 2; /* and the slot that holds the function */
	}
	if (flags & HAS_INFERRED_NAME)
		scope->inferred_name = scope_word(heap, &info, next++);

	uint64_t start = scope_word(heap, &info, layout->positions ?: next);
	uint64_t end = scope_word(heap, &info, (layout->positions ?: next) + 1);
	scope->start = v8_integer(start);
	scope->end = v8_integer(end);
	return v8_is_integer(start) && v8_is_integer(end);
}

/* "" if there is none, which V8 says by zero or `undefined`. NULL if it cannot be read. */
static char *read_name(struct v8_heap *heap, uint64_t pointer)
{
	char *name = pointer ? v8_string_text(heap, pointer) : xstrdup("");
	struct v8_object other;

	if (!name && v8_heap_read(heap, pointer, &other) == heap->layout->types.oddball)
		return xstrdup("");
	return name;
}

static char *choose_name(struct v8_heap *heap, const struct scope *scope,
			 const struct script_source *source)
{
	char *name = read_name(heap, scope->name);

	if (name && !*name) {
		free(name);
		name = read_name(heap, scope->inferred_name);
	}
	if (!name || *name)
		return name;
	free(name);
	if (source->column > LONGEST_WRITTEN_LINE)
		return xasprintf("(anonymous %s:%u:%u)", text_basename(source->path),
				 source->first_line, source->column);
	return source->first_line ? xasprintf("(anonymous %s:%u)", text_basename(source->path),
					      source->first_line)
				  : xasprintf("(anonymous %s)", text_basename(source->path));
}

static bool find_script(struct v8_heap *heap, const struct v8_object *shared,
			struct v8_object *script)
{
	const struct v8_layout *layout = heap->layout;

	if (v8_heap_read(heap, v8_field(shared, layout->shared.script), script) ==
	    layout->types.debug_info)
		v8_heap_read(heap, v8_field(script, layout->debug_info_script), script);
	return script->type == layout->types.script;
}

static struct script_function name_function(struct v8_functions *functions, uint64_t scope_info,
					    const struct v8_script *script)
{
	struct script_function function = { 0 };
	struct scope scope;

	if (!read_scope(&functions->heap, scope_info, &scope))
		return function;

	/* The function that Node wraps around a module starts before its source. */
	struct script_source source = { V8_LANGUAGE, script->path,
					.first_line = v8_script_line(script, MAX(scope.start, 0)),
					.last_line = v8_script_line(script, MAX(scope.end, 1) - 1),
					.column = v8_script_column(script, MAX(scope.start, 0)) };
	char *name = choose_name(&functions->heap, &scope, &source);
	source.name = name;
	if (name)
		function = script_names_function(functions->names, source);
	free(name);
	return function;
}

struct v8_function v8_function_read(struct v8_functions *functions, const struct v8_object *shared)
{
	struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	struct v8_function function = { 0 };
	struct v8_object script;

	if (shared->type != layout->types.shared || !find_script(heap, shared, &script) ||
	    !(function.script = v8_scripts_get(&functions->scripts, heap, &script)))
		return function;
	function.is_debugged =
		v8_address(v8_field(shared, layout->shared.script)) != script.address;
	function.script_id_address = script.address + (uint64_t)layout->script.id;
	function.script_id = v8_field(&script, layout->script.id);

	uint64_t scope_info = v8_field(shared, layout->shared.scope_info);
	uint64_t key = hash_mix(hash_mix(shared->address, scope_info),
				hash_mix(script.address, function.script_id));
	uint64_t known = map_value(&functions->named, key);
	function.name = known ? (struct script_function){ pair_high(known), pair_low(known) }
			      : name_function(functions, scope_info, function.script);
	if (!known && function.name.id)
		map_insert(&functions->named, key)->value =
			pair_key(function.name.id, function.name.image);
	return function;
}

size_t v8_functions_bytes(const struct v8_functions *functions)
{
	return functions->scripts.bytes + functions->named.capacity * sizeof(struct map_entry);
}

void v8_functions_forget(struct v8_functions *functions)
{
	v8_scripts_free(&functions->scripts);
	map_free(&functions->named);
}
