/* Finds the interpreter in each process, has its frames read, and weaves them into its stacks. */
#include "resolve/file_names.h"
#include "resolve/runtime/python/python_programs.h"
#include "resolve/runtime/runtimes.h"

#define GIL_NOTE "the thread wants to run Python code, and another has the global interpreter lock"

/* Each time that a process is seen to map or run something. An exec takes a few of those. */
enum {
	MOST_TRIES = 64
};

struct python_runtime {
	const struct runtime_host *host;
	struct examiner interpreters;
	struct python_programs programs;
	VEC(struct python_process *) waiting; /* for a file to be examined */
	struct python_frames frames;
};

/* A mapping of a file that may be the interpreter. */
struct candidate {
	struct python_interpreter *interpreter;
	uint64_t start, size, offset;
};

struct python_process {
	struct python_runtime *runtime;
	uint32_t tid; /* of a thread that is likely to be alive */
	VEC(struct candidate) candidates;
	bool is_waiting;
	unsigned tries;

	struct python_interpreter *interpreter; /* NULL until a candidate has turned out to be it */
	uint64_t bias;
	struct watched_program *program; /* or NULL */
	bool is_troubled;
	enum python_trouble trouble;
};

static void give_up(struct python_process *process, enum python_trouble trouble)
{
	process->is_troubled = true;
	process->trouble = trouble;
}

static void watch_program(struct python_process *process)
{
	struct python_interpreter *interpreter = process->interpreter;
	struct error error;

	if (!interpreter->build.has_layout) {
		give_up(process, TROUBLE_VERSION);
		return;
	}

	uint64_t key = procfs_layout(process->tid);
	if (key == PROCFS_HIDDEN_LAYOUT)
		give_up(process, TROUBLE_PROCESS);
	if (key <= PROCFS_HIDDEN_LAYOUT)
		return;
	process->program = python_programs_watch(&process->runtime->programs, key, interpreter,
						 process->bias, &error);
	if (!process->program) {
		text_replace(&interpreter->reader_problem, error.message);
		give_up(process, TROUBLE_READER);
	}
}

static void advance(struct python_process *process)
{
	bool was_waiting = process->is_waiting;

	process->is_waiting = false;
	vec_foreach(candidate, &process->candidates) {
		const struct python_build *build = &candidate->interpreter->build;
		uint64_t into = build->loop_offset - candidate->offset;

		if (!process->interpreter && build->major && into < candidate->size) {
			process->interpreter = candidate->interpreter;
			process->bias = candidate->start + into - build->loop.start;
		}
		process->is_waiting |= !candidate->interpreter->file.is_examined;
	}
	if (process->is_waiting && !was_waiting)
		vec_push(&process->runtime->waiting, process);
	if (process->interpreter && !process->program && !process->is_troubled &&
	    process->tries++ < MOST_TRIES)
		watch_program(process);
}

static void examine(int fd, void *findings)
{
	*(struct python_build *)findings = python_build_read(fd);
}

static void adopt(void *owner, struct examined_file *file, const void *findings)
{
	struct python_runtime *runtime = owner;
	struct python_interpreter *interpreter = (struct python_interpreter *)file;
	const struct python_build *build = findings;

	interpreter->build = *build;
	/* If that fails, so will each process, which says why. */
	if (build->has_layout && build->file_key)
		interpreter->any_exec =
			python_programs_watch(&runtime->programs, build->file_key, interpreter,
					      -build->code_start, &(struct error){ 0 });
}

static void advance_waiting(void *owner)
{
	struct python_runtime *runtime = owner;
	size_t kept = 0;

	vec_foreach(process, &runtime->waiting) {
		advance(*process);
		if ((*process)->is_waiting)
			runtime->waiting.items[kept++] = *process;
	}
	runtime->waiting.count = kept;
}

static void *open_runtime(const struct runtime_host *host)
{
	static const struct examiner_ops ops = { sizeof(struct python_interpreter),
						 sizeof(struct python_build), examine, adopt,
						 advance_waiting };

	if (!host->context->reader.watch)
		return NULL;

	struct python_runtime *runtime = NEW(struct python_runtime);
	*runtime = (struct python_runtime){ host,
					    { &ops, runtime, .host = host },
					    .programs = { host->context, .names = host->names } };
	return runtime;
}

static void expect(void *shared, const char *path)
{
	examiner_expect(&((struct python_runtime *)shared)->interpreters, path);
}

/* By its name at once; or else when it has been loaded, for a stack that goes through it. */
static bool may_be_interpreter(const struct code_region *region)
{
	const struct mapped_file *file = region ? region->file : NULL;

	return file && file->fd >= 0 &&
	       (python_is_likely(file->path) ||
		(file->sampled && object_file_runtime(file->sampled->object) == RUNTIME_PYTHON));
}

static bool has_candidate(const struct python_process *process, const struct code_region *region)
{
	vec_foreach(candidate, &process->candidates)
		if (candidate->start == region->start && candidate->offset == region->offset &&
		    candidate->size == region->end - region->start)
			return true;
	return false;
}

static void see(void *state, const struct seen_code *code)
{
	struct python_process *process = state;
	const struct code_region *region = code->region;

	if (process->program || process->is_troubled)
		return;
	process->tid = code->tid;
	if (!process->interpreter && process->candidates.count < MOST_TRIES &&
	    may_be_interpreter(region) && !has_candidate(process, region))
		vec_push(&process->candidates,
			 { (struct python_interpreter *)examiner_find(
				   &process->runtime->interpreters, region->file),
			   region->start, region->end - region->start, region->offset });
	advance(process);
}

static void *attach(void *shared, const struct seen_code *code)
{
	if (!may_be_interpreter(code->region))
		return NULL;

	struct python_process *process = NEW(struct python_process);
	process->runtime = shared;
	see(process, code);
	return process;
}

static void *fork_process(void *state, const struct seen_code *child)
{
	const struct python_process *parent = state;
	struct python_process *process = xmemdup(parent, sizeof(*parent));

	process->tid = child->tid;
	process->is_waiting = false;
	process->candidates = (typeof(process->candidates)){ 0 };
	if (!parent->interpreter)
		vec_append(&process->candidates, parent->candidates.items,
			   parent->candidates.count);
	if (process->program)
		process->program->references++;
	advance(process);
	return process;
}

/* Its frames are read now, and count if it has not run since its native stack was taken. */
static u64_vec read_sleeper(const struct python_process *process, const struct record *record)
{
	struct python_runtime *runtime = process->runtime;
	u64_vec words = python_programs_read_sleeper(&runtime->programs, process->program, record);

	if (!runtime->host->still_sleeps(runtime->host->owner, record))
		words.count = 0;
	return words;
}

static bool has_role(const struct python_frames *frames, enum python_role role)
{
	return memchr(frames->roles.items, (int)role, frames->roles.count);
}

/* Returns what went wrong, or TROUBLE_COUNT. */
static enum python_trouble weave_words(const struct python_process *process,
				       struct user_frames *stack, struct numbers words)
{
	struct python_runtime *runtime = process->runtime;
	struct python_frames *frames = &runtime->frames;
	enum python_outcome outcome = python_programs_locate(&runtime->programs, process->program,
							     stack->record->tid, words, frames);

	if (has_role(frames, ROLE_GIL_WAIT))
		frames->gil_marker = emit_marker_location(runtime->host->context->emitter,
							  "[waiting for the GIL]", GIL_NOTE);
	if (!python_weave(stack, frames))
		return TROUBLE_MISMATCHED;
	if (outcome == PYTHON_NO_FRAMES && words.count)
		return stack->record->sample.sleeper.thread ? TROUBLE_SLEEPER : TROUBLE_THREAD;
	if (outcome == PYTHON_OUT_OF_STEPS)
		return TROUBLE_CROWD;
	return outcome == PYTHON_BROKEN ? TROUBLE_BROKEN : TROUBLE_COUNT;
}

static void weave_frames(const struct python_process *process, struct user_frames *stack)
{
	const struct sample_record *sample = &stack->record->sample;
	u64_vec read = sample->sleeper.thread && process->program
			       ? read_sleeper(process, stack->record)
			       : (u64_vec){ 0 };
	enum python_trouble trouble = weave_words(
		process, stack,
		read.count ? (struct numbers){ read.items, read.count } : sample->runtime_frames);

	if (trouble != TROUBLE_COUNT && has_role(&process->runtime->frames, ROLE_LOOP))
		python_interpreter_note_trouble(process->interpreter, trouble, stack);
	vec_free(&read);
}

static bool weave(void *state, struct user_frames *stack)
{
	const struct python_process *process = state;
	struct python_interpreter *interpreter = process->interpreter;

	if (!stack->frames.count)
		return true;
	if (!interpreter)
		return !process->is_waiting || !(stack->record->sample.sleeper.thread ||
						 stack->record->sample.runtime_frames.count);

	bool is_read = process->program || stack->record->sample.runtime_frames.count;
	if (is_read && !python_interpreter_find_roles(interpreter, process->bias, stack,
						      &process->runtime->frames.roles))
		return false;
	interpreter->stacks++;
	if (is_read)
		weave_frames(process, stack);
	else if (process->is_troubled &&
		 (!interpreter->any_exec || stack->record->sample.sleeper.thread))
		python_interpreter_note_trouble(interpreter, process->trouble, stack);
	return true;
}

static void release(void *state)
{
	struct python_process *process = state;

	if (process->is_waiting)
		vec_remove(&process->runtime->waiting, process);
	python_programs_release(&process->runtime->programs, process->program);
	vec_free(&process->candidates);
	free(process);
}

static void update_runtime(void *shared)
{
	struct python_runtime *runtime = shared;

	python_programs_update(&runtime->programs);
	map_foreach(entry, &runtime->interpreters.files)
		python_interpreter_tell(entry->pointer, runtime->host->context);
}

static void close_runtime(void *shared)
{
	struct python_runtime *runtime = shared;

	map_foreach(entry, &runtime->interpreters.files) {
		struct python_interpreter *interpreter = entry->pointer;

		python_programs_release(&runtime->programs, interpreter->any_exec);
		python_interpreter_free(interpreter);
	}
	map_free(&runtime->interpreters.files);
	python_programs_free(&runtime->programs);
	vec_free(&runtime->waiting);
	vec_free(&runtime->frames.roles);
	vec_free(&runtime->frames.locations);
	vec_free(&runtime->frames.groups);
	free(runtime);
}

const struct runtime_ops python_runtime = {
	.is_likely = python_is_likely,
	.open = open_runtime,
	.expect = expect,
	.update_all = update_runtime,
	.close = close_runtime,
	.attach = attach,
	.fork = fork_process,
	.see = see,
	.weave = weave,
	.release = release,
};
