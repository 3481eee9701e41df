/* Finds the JVM in each process, and puts Java's methods in place of the code that runs them. */
#include "resolve/runtime/hotspot/hotspot_step.h"
#include "resolve/runtime/hotspot/hotspot_threads.h"
#include "resolve/runtime/hotspot/hotspot_walk.h"

#define DOUBT_NOTE                                                                                 \
	"Java code that could not be identified: the JVM freed or replaced code or classes "       \
	"before "                                                                                  \
	"they were read, or the stack could not be followed here"
#define GONE_NOTE "Java code that had not been read yet when its process ended"
#define UNREAD_NOTE "Java code that was seen while its process's memory could not be read"
#define STARTING_NOTE "code of a JVM that was still starting"

enum stage {
	STAGE_LOADING,	/* its library */
	STAGE_STARTING, /* the JVM itself is */
	STAGE_READY,
	STAGE_REFUSED,
};

struct hotspot_runtime {
	const struct runtime_host *host;
	struct map told; /* the problems that have had a message, by hash */
	stack_frame_vec woven;
	bool is_in_bare_loop; /* `woven` is */
};

struct hotspot_process {
	struct hotspot_runtime *runtime;
	struct runtime_file file;
	enum stage stage;
	bool has_forgotten;
	uint64_t tried_at; /* to get further */
	struct hotspot_vm vm;
	struct hotspot_sites sites;
	struct hotspot_threads threads;
};

static bool is_library(const char *path)
{
	return text_starts_with(text_basename(path), "libjvm.so");
}

static void *open_runtime(const struct runtime_host *host)
{
	if (!host->context->reads_runtimes)
		return NULL;

	struct hotspot_runtime *runtime = NEW(struct hotspot_runtime);
	runtime->host = host;
	return runtime;
}

static void close_runtime(void *shared)
{
	struct hotspot_runtime *runtime = shared;

	map_free(&runtime->told);
	vec_free(&runtime->woven);
	free(runtime);
}

static void *attach(void *shared, const struct seen_code *code)
{
	if (!runtime_file_may_be(code->region, RUNTIME_HOTSPOT, is_library))
		return NULL;

	struct hotspot_process *process = NEW(struct hotspot_process);
	process->runtime = shared;
	process->file = runtime_file_hold(code->region);
	/* Stacks that wait for it lose the code that is freed meanwhile. */
	runtime_file_load(&process->file, process->runtime->host);
	process->vm.memory.pid = code->pid;
	process->vm.names = process->runtime->host->names;
	process->sites.vm = &process->vm;
	return process;
}

static void release(void *state)
{
	struct hotspot_process *process = state;

	hotspot_threads_free(&process->threads);
	hotspot_sites_free(&process->sites);
	hotspot_tables_free(&process->vm.tables);
	runtime_file_release(&process->file);
	free(process);
}

/* Only once, since a build may start hundreds of JVMs that have the same problem. */
static void tell(const struct hotspot_process *process, const char *problem)
{
	struct hotspot_runtime *runtime = process->runtime;

	if (!map_insert(&runtime->told, hash_text(0, problem))->value++)
		emit_message(runtime->host->context->emitter, MESSAGE_PROBLEM,
			     "PID %u has no Java frames: %s", process->vm.memory.pid, problem);
}

static PRINTF_LIKE(2, 3) void refuse(struct hotspot_process *process, const char *format, ...)
{
	char *problem = FORMATTED(format);

	tell(process, problem);
	process->stage = STAGE_REFUSED;
	free(problem);
}

/* A read that has not returned may yet, and an end needs no message. */
static void note_failure(struct hotspot_process *process)
{
	const struct process_memory *memory = &process->vm.memory;

	if (memory->failure && memory->failure != ESRCH)
		tell(process, process_memory_problem(memory));
	if (memory->failure == EPERM)
		process->stage = STAGE_REFUSED;
}

static void start_reading(struct hotspot_process *process)
{
	struct hotspot_vm *vm = &process->vm;
	uint64_t barrier =
		runtime_file_symbol(&process->file, "_ZN12StubRoutines19_cont_returnBarrierE");

	vm->layout.return_barrier = barrier ? hotspot_vm_pointer(vm, barrier) : 0;
	process->sites.stubs.list = runtime_file_symbol(&process->file, "_ZN12StubCodeDesc5_listE");
	vm->watches = hotspot_watches_find(
		&vm->tables, &vm->memory, vm->layout.version,
		runtime_file_symbol(&process->file, "_ZN14NMethodSweeper11_traversalsE"));
	if (!vm->memory.failure)
		process->stage = STAGE_READY;
}

/* Until the JVM has run code of its own making, its tables may not be filled in. */
static void examine(struct hotspot_process *process, bool has_run_code)
{
	struct hotspot_vm *vm = &process->vm;
	bool has_tables =
		vm->layout.version || hotspot_tables_read(&vm->tables, &vm->memory, &process->file);
	bool is_known = has_tables && hotspot_layout_derive(&vm->layout, &vm->tables, &vm->memory);

	if (is_known && hotspot_layout_locate(&vm->layout, &vm->tables, &vm->memory))
		start_reading(process);
	else if (vm->memory.failure)
		note_failure(process);
	else if (!has_run_code)
		return;
	else if (!has_tables)
		refuse(process, "the tables that describe its JVM cannot be read");
	else if (vm->tables.missing)
		refuse(process, "its JVM does not describe %.*s",
		       (int)strcspn(vm->tables.missing, "|"), vm->tables.missing);
	else if (!is_known && vm->layout.version)
		refuse(process, "it runs Java %u, and functop can read Java 8, 11, 17, 21 and 25",
		       vm->layout.version);
}

/* Returns false if the stack must wait. */
static bool get_ready(struct hotspot_process *process, uint64_t time, bool has_run_code)
{
	if (process->stage == STAGE_LOADING) {
		if (!runtime_file_load(&process->file, process->runtime->host))
			return false;
		process->stage = STAGE_STARTING;
		if (runtime_file_kind(&process->file) != RUNTIME_HOTSPOT)
			refuse(process, "%s is not HotSpot's, or cannot be read",
			       process->file.region.file->path);
		else if (ARCH_ELF_MACHINE != EM_X86_64)
			refuse(process, "functop can read them only on x86-64");
	}
	if (process->stage == STAGE_STARTING && (time > process->tried_at || has_run_code)) {
		uint64_t now = clock_now();

		examine(process, has_run_code);
		process->tried_at = now;
	}
	return true;
}

static enum step_result step(void *state, const struct record *record, struct runtime_step *step)
{
	struct hotspot_process *process = state;

	if (step->place.file)
		return STEP_DECLINED;
	if (!get_ready(process, record->time, true))
		return STEP_MUST_WAIT;
	if (process->stage == STAGE_READY)
		return hotspot_step(&process->sites, record->time, step);
	return process->stage == STAGE_STARTING ? STEP_FAILED : STEP_DECLINED;
}

static enum jit_readiness describe(void *state, struct jit_program *program)
{
	struct hotspot_process *process = state;

	if (!get_ready(process, clock_now(), false) || process->stage == STAGE_STARTING)
		return process->vm.memory.failure == ESRCH ? JIT_NEVER : JIT_LATER;
	if (process->stage == STAGE_REFUSED)
		return JIT_NEVER;
	hotspot_walk_describe(&process->vm.layout, program);
	return JIT_READY;
}

static void add_frame(struct hotspot_process *process, const struct stack_frame *original,
		      uint32_t location)
{
	vec_push(&process->runtime->woven, *original);
	vec_last(&process->runtime->woven)->location = location;
}

static void add_unknown(struct hotspot_process *process, const struct stack_frame *original)
{
	const char *note = process->vm.memory.failure == ESRCH ? GONE_NOTE
			   : process->vm.memory.failure	       ? UNREAD_NOTE
			   : process->stage == STAGE_STARTING  ? STARTING_NOTE
							       : DOUBT_NOTE;

	add_frame(process, original,
		  script_names_unknown(process->vm.names, HOTSPOT_LANGUAGE, note));
}

static struct hotspot_method *method_of(struct hotspot_process *process,
					const struct frame_facts *facts, uint64_t time)
{
	struct hotspot_methods *methods = &process->sites.methods;
	uint64_t address = facts->words[WORD_METHOD], bytecode = facts->words[WORD_BYTECODE];
	uint64_t mark = facts->is_at_call ? facts->words[WORD_CLASS_MARK] : 0;
	struct hotspot_method *method = hotspot_methods_find(methods, &process->vm, address, time);

	if (mark && (!method || method->class_mark != mark))
		method = hotspot_methods_peek(methods, &process->vm, address);
	if (!method || (mark && method->class_mark != mark))
		return NULL;
	/* A native method has no bytecodes. */
	return !bytecode || !method->bytecode_count ||
			       bytecode - method->bytecodes < method->bytecode_count
		       ? method
		       : NULL;
}

static void add_interpreted(struct hotspot_process *process, const struct stack_frame *frame,
			    uint64_t time)
{
	const struct frame_facts *facts = &frame->facts;
	uint64_t live = facts->is_at_call ? 0 : facts->words[WORD_LIVE_BYTECODE];

	if (live == HOTSPOT_NO_FRAME)
		return;

	struct hotspot_method *method = method_of(process, facts, time);
	if (!method) {
		add_unknown(process, frame);
		return;
	}

	uint64_t bci = live - method->bytecodes;
	if (bci >= method->bytecode_count)
		bci = facts->words[WORD_BYTECODE] - method->bytecodes;
	add_frame(process, frame,
		  hotspot_methods_locate(&process->sites.methods, &process->vm, method,
					 (uint32_t)MIN(bci, HOTSPOT_NO_BCI), false));
}

static void add_compiled(struct hotspot_process *process, const struct stack_frame *frame,
			 uint64_t time)
{
	const struct frame_facts *facts = &frame->facts;
	struct hotspot_site *site = hotspot_sites_find(
		&process->sites,
		(struct hotspot_sighting){ frame->address + facts->is_at_call, facts->is_at_call,
					   time, facts->words[WORD_COMPILE_ID] });

	if (!site || !hotspot_sites_name(&process->sites, site, time)) {
		add_unknown(process, frame);
		return;
	}
	process->runtime->is_in_bare_loop |= site->is_in_bare_loop;
	for (uint32_t i = 0; i < site->location_count; i++)
		add_frame(process, frame, site->locations[i]);
}

static bool has_generated_code(const struct user_frames *stack)
{
	vec_foreach(frame, &stack->frames)
		if (frame->raw.kind == FRAME_RUNTIME)
			return true;
	return false;
}

static void add_any(struct hotspot_process *process, const struct stack_frame *frame, uint64_t time)
{
	const struct hotspot_layout *layout = &process->vm.layout;
	bool is_free = !frame->location && frame->raw.kind == FRAME_RUNTIME;

	if (is_free && process->stage == STAGE_STARTING)
		add_unknown(process, frame);
	else if (!is_free || !hotspot_heap_of(layout, frame->address))
		add_frame(process, frame, frame->location);
	else if (hotspot_is_interpreter(layout, frame->address + frame->facts.is_at_call))
		add_interpreted(process, frame, time);
	else
		add_compiled(process, frame, time);
}

static bool weave(void *state, struct user_frames *stack)
{
	struct hotspot_process *process = state;
	const struct record *record = stack->record;
	stack_frame_vec *woven = &process->runtime->woven, original = stack->frames;

	if (process->stage < STAGE_READY &&
	    !get_ready(process, record->time, has_generated_code(stack)))
		return false;
	if (process->stage == STAGE_REFUSED)
		return true;
	woven->count = 0;
	process->runtime->is_in_bare_loop = false;
	vec_foreach(frame, &original)
		add_any(process, frame, record->time);
	if (process->stage == STAGE_READY) {
		/* A stack with no Java in it also keeps the time of the last unloading exact. */
		hotspot_vm_calm_since(&process->vm, record->time);
		stack->thread_name = hotspot_threads_name(&process->threads, &process->vm,
							  record->tid, record->time);
	}
	stack->is_in_bare_loop = process->runtime->is_in_bare_loop;
	stack->frames = *woven;
	*woven = original;
	if (hotspot_sites_trim(&process->sites) && !process->has_forgotten) {
		runtime_host_tell_of_forgetting(process->runtime->host, record->pid,
						HOTSPOT_LARGEST_CACHE);
		process->has_forgotten = true;
	}
	note_failure(process);
	return true;
}

const struct runtime_ops hotspot_runtime = {
	.open = open_runtime,
	.close = close_runtime,
	.attach = attach,
	.step = step,
	.describe = describe,
	.weave = weave,
	.release = release,
};
