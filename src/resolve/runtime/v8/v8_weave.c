/* Replaces the frames in V8's code by the functions that they run. */
#include "resolve/file_names.h"
#include "resolve/runtime/v8/v8_process.h"

#define STUB_IMAGE "[v8]"

struct weaving {
	struct v8_process *process;
	struct script_names *names;
	const struct stack_frame *native;
	struct v8_frame frame;
};

static uint32_t define_label(struct script_names *names, enum v8_label label)
{
	static const char *const stubs[V8_LABEL_COUNT] = {
		[V8_LABEL_REGEXP] = "[regular expression]",
		[V8_LABEL_WRAPPER] = "[WebAssembly wrapper]",
		[V8_LABEL_TRAMPOLINE] = "Builtins_InterpreterEntryTrampoline",
	};
	static const char *const notes[V8_LABEL_COUNT] = {
		[V8_LABEL_MOVED] =
			"a JavaScript function that V8 moved or freed before it could be "
			"read",
		[V8_LABEL_NO_CODE] =
			"compiled at run time, and not in V8's heap when that was read: "
			"WebAssembly, or code that had been moved or freed",
		[V8_LABEL_GONE] = "compiled at run time by a process that could no longer be read",
		[V8_LABEL_CALLER] = "the caller of a builtin of V8 whose return address was not "
				    "found",
	};

	if (label == V8_LABEL_WASM)
		return script_names_nameless(names, STUB_IMAGE, "[WebAssembly]",
					     "functions of WebAssembly have names only in a perf "
					     "map; start node with --perf-basic-prof");
	return stubs[label] ? script_names_stub(names, STUB_IMAGE, stubs[label])
			    : script_names_unknown(names, V8_LANGUAGE, notes[label]);
}

/* 0 leaves it to the native frame's own file. */
static void add(const struct weaving *weaving, uint32_t location)
{
	vec_push(&weaving->process->woven, *weaving->native);
	vec_last(&weaving->process->woven)->location = location;
}

static void add_label(const struct weaving *weaving, enum v8_label label)
{
	struct v8_process *process = weaving->process;

	if (label <= V8_LABEL_NO_CODE && process->cache.functions.heap.memory.failure)
		label = V8_LABEL_GONE;
	if (!process->labels[label])
		process->labels[label] = define_label(weaving->names, label);
	add(weaving, process->labels[label]);
}

static void add_line(const struct weaving *weaving, struct script_function function,
		     struct v8_line *line)
{
	if (!line->location && function.id)
		line->location = script_names_location(weaving->names, function, line->line,
						       line->inlining != V8_NOT_INLINED);
	if (line->location)
		add(weaving, line->location);
	else
		add_label(weaving, V8_LABEL_MOVED);
}

/* The function, after those that are inlined into it at that offset. */
static void add_functions(const struct weaving *weaving, struct v8_code *code, int32_t offset)
{
	size_t before = vec_count_up_to(&code->lines, offset, offset);
	struct v8_line none = { .inlining = V8_NOT_INLINED };
	struct v8_line *line = before ? &code->lines.items[before - 1] : &none;

	/* Each call comes after the one that it is in. Holding them to that rules out a circle. */
	for (size_t limit = code->inlinings.count; line->inlining != V8_NOT_INLINED;) {
		if ((size_t)line->inlining >= limit) {
			add_label(weaving, V8_LABEL_MOVED);
			line = &none;
			break;
		}
		limit = (size_t)line->inlining;
		add_line(weaving, code->inlinings.items[limit].callee, line);
		line = &code->inlinings.items[limit].call;
	}
	add_line(weaving, code->function, line);
}

/* Returns false, having added nothing, unless the frame's bytecode leads to its function. */
static bool add_interpreted(const struct weaving *weaving)
{
	struct v8_cache *cache = &weaving->process->cache;
	struct v8_cached *cached = v8_is_pointer(weaving->frame.bytecode)
					   ? v8_cache_bytecode(cache, &weaving->frame)
					   : NULL;
	uint64_t slot = weaving->native->facts.words[V8_WORD_OFFSET];

	if (!cached || !v8_cache_confirm(cache, cached, &weaving->frame))
		return false;

	/* It counts from the pointer to the array, which is one past its start. */
	int64_t offset =
		(int64_t)v8_integer(slot) + 1 - cache->functions.heap.layout->bytecode.data;
	bool is_offset = v8_is_integer(slot) && offset >= -1 && offset < (int64_t)cached->code.size;
	add_functions(weaving, &cached->code, is_offset ? (int32_t)offset : INT32_MIN);
	return true;
}

/* Under the name that the file has for it, or would have if it were not stripped. */
static void add_builtin_itself(const struct weaving *weaving, const struct v8_builtin *builtin,
			       uint64_t offset)
{
	struct v8_process *process = weaving->process;
	struct v8_file *file = process->file;
	size_t index = (size_t)(builtin - file->build.builtins.all.items);

	if (process->sampled && !file->build.is_stripped) {
		add(weaving, 0);
		vec_last(&process->woven)->raw =
			(struct raw_frame){ FRAME_NATIVE, file->build.builtins.address + offset,
					    process->sampled };
		return;
	}
	vec_extend(&file->builtin_locations, index + 1);
	if (!file->builtin_locations.items[index]) {
		char *name = xasprintf("Builtins_%s", builtin->name);

		file->builtin_locations.items[index] =
			script_names_stub(weaving->names, STUB_IMAGE, name);
		free(name);
	}
	add(weaving, file->builtin_locations.items[index]);
}

static void add_builtin(const struct weaving *weaving, uint64_t offset)
{
	const struct v8_builtins *builtins = &weaving->process->file->build.builtins;
	/* Deoptimisation makes frames that return to the very start of a builtin. */
	const struct v8_builtin *builtin =
		v8_builtins_find(builtins, MIN(offset + weaving->native->facts.is_at_call,
					       builtins->code.count - 1));
	uint64_t function = weaving->native->facts.words[V8_WORD_FUNCTION];
	bool is_in_functions_frame = (function & ~V8_FLAGS) && !(function & V8_IS_FRAMELESS);

	if ((builtin->role == V8_INTERPRETER || builtin->role == V8_RESUMER) &&
	    weaving->native->facts.words[V8_WORD_OFFSET]) {
		if (!add_interpreted(weaving))
			add_label(weaving, V8_LABEL_MOVED);
		return;
	}
	if (builtin->role != V8_HANDLER)
		add_builtin_itself(weaving, builtin, MAX(offset, builtin->offset));

	/* The step by the frame pointer has then passed over the frame's owner. */
	bool has_borrowed_frame = (function & V8_IS_CALLERS) ||
				  (is_in_functions_frame &&
				   (builtin->role == V8_STUB || builtin->role == V8_HANDLER));
	if (has_borrowed_frame && !add_interpreted(weaving))
		add_label(weaving, V8_LABEL_CALLER);
}

static void add_compiled(const struct weaving *weaving)
{
	struct v8_cache *cache = &weaving->process->cache;
	const uint64_t *words = weaving->native->facts.words;
	bool is_wasm = words[V8_WORD_FUNCTION] & V8_IS_WASM;
	struct v8_cached *cached = is_wasm ? NULL : v8_cache_machine_code(cache, &weaving->frame);

	if (!cached) {
		add_label(weaving, is_wasm ? V8_LABEL_WASM : V8_LABEL_NO_CODE);
		return;
	}

	uint64_t offset = weaving->frame.address - cached->code.start;
	switch (cached->code.kind) {
	case V8_BUILTINS:
		add_builtin(weaving, offset);
		return;
	case V8_TRAMPOLINE:
		if (!words[V8_WORD_OFFSET])
			add_label(weaving, V8_LABEL_TRAMPOLINE);
		else if (!add_interpreted(weaving))
			add_label(weaving, V8_LABEL_MOVED);
		return;
	case V8_REGEXP:
		add_label(weaving, V8_LABEL_REGEXP);
		break;
	case V8_OTHER_CODE:
		add_label(weaving, V8_LABEL_WRAPPER);
		break;
	default:
		if (v8_cache_confirm(cache, cached, &weaving->frame))
			add_functions(weaving, &cached->code, (int32_t)offset);
		else
			add_label(weaving, V8_LABEL_MOVED);
	}
	if (words[V8_WORD_FUNCTION] & V8_IS_CALLERS)
		add_label(weaving, V8_LABEL_CALLER);
}

static uint64_t offset_in_builtins(const struct v8_process *process, struct raw_frame frame)
{
	return frame.kind == FRAME_NATIVE && frame.file
		       ? v8_builtin_offset(process, frame.file->object, frame.address)
		       : UINT64_MAX;
}

void v8_weave(struct v8_process *process, const struct user_frames *stack)
{
	for (size_t i = 0; !process->sampled && i < stack->frames.count; i++)
		if (offset_in_builtins(process, stack->frames.items[i].raw) != UINT64_MAX)
			process->sampled = stack->frames.items[i].raw.file;

	process->woven.count = 0;
	vec_foreach(native, &stack->frames) {
		struct weaving weaving = { process, process->cache.functions.names, native,
					   v8_frame_of(stack->record->time, native->address,
						       native->facts.words) };
		uint64_t offset = offset_in_builtins(process, native->raw);

		weaving.frame.wanted_at = stack->wanted_at;
		if (!native->location && offset < process->file->build.builtins.code.count)
			add_builtin(&weaving, offset);
		else if (!native->location && native->raw.kind == FRAME_RUNTIME &&
			 !native->raw.file)
			add_compiled(&weaving);
		else
			add(&weaving, native->location);
	}
	/* A handler's frame is left out, but a stack that ends there is not left empty. */
	if (!process->woven.count)
		vec_append(&process->woven, stack->frames.items, stack->frames.count);
}
