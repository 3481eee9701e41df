/* Finds V8 in each process, and has the frames of its code unwound and named. */
#include "bpf/shared_jit.h"
#include "resolve/file_names.h"
#include "resolve/runtime/runtime_file.h"
#include "resolve/runtime/v8/v8_process.h"

#include <errno.h>

enum {
	MOST_CANDIDATES = 8,
	/* Each takes some megabytes. Past this many, those that no process runs are let go. */
	MOST_FILES = 16,
};

struct v8_runtime {
	const struct runtime_host *host;
	struct examiner examiner;
};

struct watched_process {
	struct v8_runtime *runtime;
	uint32_t pid;
	/* `node` may be only a few lines that call libnode. */
	VEC(struct v8_file *) candidates;
	struct v8_process v8; /* without a file until a candidate has turned out to have V8 */
	bool is_explained, has_told_of_forgetting;
};

static bool is_likely(const char *path)
{
	const char *name = text_basename(path);

	return !strcmp(name, "node") || !strcmp(name, "nodejs") ||
	       text_starts_with(name, "libnode.so");
}

/* Beside the loading of its unwind table and not after it, since the first stacks wait for both. */
static void examine(int fd, void *findings)
{
	*(struct v8_build *)findings = v8_build_read(fd);
}

static void adopt(void *owner UNUSED, struct examined_file *file, const void *findings)
{
	((struct v8_file *)file)->build = *(const struct v8_build *)findings;
}

static void *open_runtime(const struct runtime_host *host)
{
	static const struct examiner_ops ops = { sizeof(struct v8_file), sizeof(struct v8_build),
						 examine, .adopt = adopt };

	return host->context->reads_runtimes
		       ? xmemdup(&(struct v8_runtime){ host, { &ops, .host = host } },
				 sizeof(struct v8_runtime))
		       : NULL;
}

static void free_file(struct v8_file *file)
{
	v8_build_free(&file->build);
	map_free(&file->returns);
	vec_free(&file->builtin_locations);
	free(file->base.path);
	free(file);
}

static void expect(void *shared, const char *path)
{
	examiner_expect(&((struct v8_runtime *)shared)->examiner, path);
}

static void add_candidate(struct watched_process *process, struct v8_file *file)
{
	vec_foreach(candidate, &process->candidates)
		if (*candidate == file)
			return;
	file->base.references++;
	vec_push(&process->candidates, file);
}

static void see(void *state, const struct seen_code *code)
{
	struct watched_process *process = state;

	if (process->v8.file || process->candidates.count >= MOST_CANDIDATES ||
	    !runtime_file_may_be(code->region, RUNTIME_V8, is_likely))
		return;

	struct mapped_file *file = code->region->file;
	/* Stacks that wait for its unwind table lose the closures that move meanwhile. */
	file_names_load(process->runtime->host->files, file);
	add_candidate(process, (struct v8_file *)examiner_find(&process->runtime->examiner, file));
}

static struct watched_process *watch(struct v8_runtime *runtime, uint32_t pid)
{
	return xmemdup(&(struct watched_process){ runtime, .pid = pid },
		       sizeof(struct watched_process));
}

static void *attach(void *shared, const struct seen_code *code)
{
	if (!runtime_file_may_be(code->region, RUNTIME_V8, is_likely))
		return NULL;

	struct watched_process *process = watch(shared, code->pid);
	see(process, code);
	return process;
}

static void *fork_process(void *state, const struct seen_code *child)
{
	const struct watched_process *parent = state;
	struct watched_process *process = watch(parent->runtime, child->pid);

	vec_foreach(candidate, &parent->candidates)
		add_candidate(process, *candidate);
	return process;
}

/* Returns false if stacks must wait for a candidate to be examined. */
static bool choose_file(struct watched_process *process)
{
	bool is_settled = true;

	for (size_t i = 0; i < process->candidates.count && !process->v8.file; i++) {
		struct v8_file *file = process->candidates.items[i];

		is_settled &= file->base.is_examined;
		if (file->build.has_v8)
			process->v8 = (struct v8_process){
				file,
				.cache = { .functions = { .heap = { .memory.pid = process->pid,
								    .layout = &file->build.layout },
							  .names = process->runtime->host->names },
					   .builtins = &file->build.builtins },
			};
	}
	return process->v8.file || is_settled;
}

/* A process that has gone is not one of these: what is known of it still serves. */
static bool is_forbidden(const struct watched_process *process)
{
	return process->v8.cache.functions.heap.memory.failure == EPERM;
}

static bool is_readable(const struct watched_process *process)
{
	return process->v8.file && !process->v8.file->build.problem && !is_forbidden(process);
}

static void explain(struct watched_process *process)
{
	const struct emitter *emitter = process->runtime->host->context->emitter;
	const struct process_memory *memory = &process->v8.cache.functions.heap.memory;
	struct v8_file *file = process->v8.file;

	if (file->build.problem && !file->is_explained) {
		emit_message(emitter, MESSAGE_PROBLEM,
			     "the stacks of %s have no JavaScript functions: %s", file->base.path,
			     file->build.problem);
		file->is_explained = true;
	}
	if (memory->failure && memory->failure != ESRCH && !process->is_explained) {
		emit_message(emitter, MESSAGE_PROBLEM,
			     "the stacks of PID %u lack JavaScript functions: %s", process->pid,
			     process_memory_problem(memory));
		process->is_explained = true;
	}
	if (process->v8.cache.has_been_full && !process->has_told_of_forgetting) {
		runtime_host_tell_of_forgetting(process->runtime->host, process->pid,
						V8_LARGEST_CACHE);
		process->has_told_of_forgetting = true;
	}
}

static enum step_result step(void *state, const struct record *record, struct runtime_step *step)
{
	struct watched_process *process = state;

	if (!choose_file(process))
		return STEP_MUST_WAIT;
	return is_readable(process) ? v8_unwind(&process->v8, record->time, step) : STEP_DECLINED;
}

static bool weave(void *state, struct user_frames *stack)
{
	struct watched_process *process = state;

	if (!choose_file(process))
		return false;
	if (is_readable(process))
		v8_weave(&process->v8, stack);
	/* Its first read may have been refused just now. */
	if (is_readable(process)) {
		stack_frame_vec native = stack->frames;

		stack->frames = process->v8.woven;
		process->v8.woven = native;
	}
	if (process->v8.file)
		explain(process);
	return true;
}

/* BPF counts from tagged pointers, which are one past the start of their objects. */
static int16_t from_pointer(int32_t offset)
{
	return (int16_t)(offset - 1);
}

static enum jit_readiness describe(void *state, struct jit_program *program)
{
	struct watched_process *process = state;

	if (!choose_file(process) || !process->v8.file)
		return JIT_LATER;
	if (!is_readable(process))
		return JIT_NEVER;

	const struct v8_layout *layout = &process->v8.file->build.layout;
	const struct v8_frame_layout *frame = &layout->frame;
	program->kind = JIT_V8;
	program->v8 = (struct v8_walk_layout){
		.frame = { (int16_t)frame->context, (int16_t)frame->function,
			   (int16_t)frame->bytecode, (int16_t)frame->bytecode_offset },
		.shared_info = from_pointer(frame->function_shared),
		.name = from_pointer(layout->shared.scope_info),
		.script = from_pointer(layout->shared.script),
		.script_id = from_pointer(layout->script.id),
		.map = from_pointer(0),
		.instance_type = from_pointer(layout->map_type),
		.type_of_bytecode = (uint16_t)layout->types.bytecode,
	};
	return JIT_READY;
}

static void release(void *state)
{
	struct watched_process *process = state;

	vec_foreach(candidate, &process->candidates)
		(*candidate)->base.references--;
	vec_free(&process->candidates);
	v8_cache_free(&process->v8.cache);
	map_free(&process->v8.wasm_pages);
	vec_free(&process->v8.woven);
	free(process);
}

static void update_runtime(void *shared)
{
	struct v8_runtime *runtime = shared;

	if (runtime->examiner.files.count <= MOST_FILES)
		return;

	struct map files = map_copy(&runtime->examiner.files);
	map_foreach(entry, &files) {
		if (!((const struct v8_file *)entry->pointer)->base.references) {
			free_file(entry->pointer);
			map_remove(&runtime->examiner.files, entry->key);
		}
	}
	map_free(&files);
}

static void close_runtime(void *shared)
{
	struct v8_runtime *runtime = shared;

	map_foreach(entry, &runtime->examiner.files)
		free_file(entry->pointer);
	map_free(&runtime->examiner.files);
	free(runtime);
}

const struct runtime_ops v8_runtime = {
	.is_likely = is_likely,
	.open = open_runtime,
	.expect = expect,
	.update_all = update_runtime,
	.close = close_runtime,
	.attach = attach,
	.fork = fork_process,
	.see = see,
	.step = step,
	.describe = describe,
	.weave = weave,
	.release = release,
};
