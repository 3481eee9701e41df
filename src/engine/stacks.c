#include "engine/stacks.h"

/* Past this, samples that wait for a file are counted as lost. */
#define MOST_WAITING_BYTES ((size_t)128 << 20)

/* The kernel's default limit. A chain this long has probably been cut. */
enum {
	LONGEST_KERNEL_CHAIN = 127
};

static enum code_state find_code(void *context, uint64_t address, struct code_place *place)
{
	struct stacks *stacks = context;
	const struct code_region *region = address_space_find(stacks->current->space, address);

	*place = (struct code_place){ 0 };
	/* A stepped instruction does not tell whose it is, so its frame cannot be unwound. */
	if (!region || region->is_for_uprobes)
		return CODE_UNMAPPED;
	if (!region->file)
		return CODE_FOUND;
	if (stacks->current->record->sample.counted.credit)
		stacks->observer.saw_file(stacks->observer.context, region->file, true);

	const struct code_image *image = file_names_image(&stacks->files, region->file);
	if (!image)
		return CODE_NOT_LOADED_YET;
	if (image->binary &&
	    binary_address_of(image->binary, address - region->start + region->offset,
			      &place->address))
		place->binary = image->binary;
	return CODE_FOUND;
}

static uint32_t nameless_location(struct stacks *stacks, uint32_t *location, const char *name,
				  const char *note)
{
	struct emitter *emitter = &stacks->core->emitter;

	if (!*location) {
		struct code_site site = { .image = emit_image(emitter,
							      (struct image){ .kind = IMAGE_NONE,
									      .name = name }) };

		site.function = emit_function(emitter, (struct function){ .image_id = site.image,
									  .flags = FUNCTION_UNNAMED,
									  .name = name,
									  .note = note });
		inlines_name_site(stacks->core, NULL, &site);
		*location = site.location;
	}
	return *location;
}

static uint32_t unknown_location(struct stacks *stacks)
{
	return nameless_location(
		stacks, &stacks->unknown_location, "[unknown]",
		"in no known mapping: the process left before it could be examined, is outside our "
		"PID namespace, or records of it were lost");
}

/* The file, if any, must have been loaded. */
static uint32_t user_location(struct stacks *stacks, uint64_t address)
{
	const struct pending_stack *pending = stacks->current;
	const struct code_region *region = address_space_find(pending->space, address);
	struct code_image *image = region && region->file ? region->file->image : NULL;
	uint64_t linked = 0;

	if (image && image->binary &&
	    binary_address_of(image->binary, address - region->start + region->offset, &linked))
		return file_names_location(&stacks->files, image, linked);
	if (region && region->is_for_uprobes)
		return nameless_location(stacks, &stacks->uprobe_location, "[uprobes]",
					 "the cost of a probe: the kernel runs a probed "
					 "instruction here, out of its place");
	if (region && pending->jit && (!image || text_starts_with(image->path, "/memfd:")))
		return jit_code_location(&stacks->jits, pending->jit, address);
	return image && !image->binary ? file_names_location(&stacks->files, image, 0)
				       : unknown_location(stacks);
}

static uint32_t emit_user_frames(struct stacks *stacks, bool is_whole)
{
	struct emitter *emitter = &stacks->core->emitter;
	uint32_t stack = is_whole ? 0 : emit_truncated_root(emitter);
	uint64_t key = stack;

	stacks->locations.count = 0;
	for (size_t i = stacks->frames.count; i--;) {
		vec_push(&stacks->locations, user_location(stacks, stacks->frames.items[i]));
		key = hash_mix(key, *vec_last(&stacks->locations));
	}

	uint32_t known = (uint32_t)map_value(&stacks->user_stacks, key);
	if (known)
		return known;

	/* One that was folded into [other] may get an id of its own next time. */
	bool is_folded = false;
	vec_foreach(location, &stacks->locations) {
		uint64_t pair = pair_key(stack, *location);

		stack = emit_stack(emitter, stack, *location);
		is_folded |= map_value(&emitter->stacks, pair) != stack;
	}
	if (!is_folded && stack)
		map_insert(&stacks->user_stacks, key)->value = stack;
	return stack;
}

/* The frames from a tracepoint's dispatcher up to the program that took the stack. */
static size_t count_tracing_frames(struct stacks *stacks, struct numbers frames)
{
	enum {
		MOST_TRACING_FRAMES = 6
	};
	static const char *const prefixes[] = { "bpf_trace_run", "__bpf_trace_", "__traceiter_",
						"perf_trace_" };
	size_t count = 0;

	for (size_t i = 0; i + 1 < frames.count && i < MOST_TRACING_FRAMES; i++) {
		const char *module, *name = kernel_names_lookup(&stacks->kernel,
								frames.items[i] - (i > 0), &module);

		for (size_t j = 0; name && j < ARRAY_SIZE(prefixes); j++)
			if (text_starts_with(name, prefixes[j]))
				count = i + 1;
	}
	return count;
}

static u32_vec locate_kernel_frames(struct stacks *stacks, struct numbers frames)
{
	size_t first = stacks->trims_tracepoints ? count_tracing_frames(stacks, frames) : 0;
	bool is_exact = !first;
	u32_vec locations = { 0 };

	if (frames.count)
		vec_reserve(&locations, frames.count);
	/* A return address lies past its call. */
	for (size_t i = first; i < frames.count; i++)
		vec_push(&locations, kernel_names_location(&stacks->kernel,
							   frames.items[i] - !is_exact, &is_exact));
	return locations;
}

static enum unwind_result take_walked_frames(struct stacks *stacks,
					     const struct sample_record *sample)
{
	struct code_place place;

	vec_append(&stacks->frames, sample->user_frames.items, sample->user_frames.count);
	vec_foreach(address, &stacks->frames)
		if (find_code(stacks, *address, &place) == CODE_NOT_LOADED_YET)
			return STACK_MUST_WAIT;
	return sample->user_part == USER_WALKED ? STACK_WHOLE : STACK_UNFINISHED;
}

static enum unwind_result unwind_sample(struct stacks *stacks, const struct sample_record *sample)
{
	struct code_place place;

	stacks->frames.count = 0;
	if (sample->kernel_frames.count == LONGEST_KERNEL_CHAIN)
		return STACK_UNFINISHED;
	if (sample->user_part == USER_WALKED || sample->user_part == USER_CUT)
		return take_walked_frames(stacks, sample);
	if (sample->user_part == USER_NATIVE)
		return unwinder_walk(&stacks->unwinder, &sample->user, &stacks->frames);
	/* A kernel thread; or a task that is starting or exiting, and has no user memory. */
	if (sample->user_part == USER_NONE)
		return STACK_WHOLE;
	vec_push(&stacks->frames, sample->user.registers[REGISTER_IP]);
	return find_code(stacks, stacks->frames.items[0], &place) == CODE_NOT_LOADED_YET
		       ? STACK_MUST_WAIT
		       : STACK_UNFINISHED;
}

/* Only the C library's root lasts as long as its thread. A coroutine's may lie amid live frames. */
static void note_root(struct stacks *stacks, const struct record *record)
{
	const uint64_t *outermost = vec_last(&stacks->frames);
	struct code_place callee;

	if (stacks->frames.count > 1 && find_code(stacks, outermost[-1], &callee) == CODE_FOUND &&
	    callee.binary && callee.binary->is_libc)
		stack_roots_note(&stacks->roots, record->tid, &record->sample.user,
				 stacks->unwinder.outermost_sp, *outermost + 1);
}

static bool resolve_sample(struct stacks *stacks, const struct pending_stack *pending)
{
	const struct sample_record *sample = &pending->record->sample;
	enum unwind_result result = unwind_sample(stacks, sample);

	if (result == STACK_MUST_WAIT)
		return false;
	if (result == STACK_WHOLE && sample->user_part == USER_NATIVE &&
	    pending->record->kind == RECORD_SAMPLE)
		note_root(stacks, pending->record);
	if (sample->counted.owner && sample->counted.owner == stacks->callee_owner &&
	    stacks->frames.count > 1)
		vec_erase(&stacks->frames, 0, 1);

	uint32_t stack = emit_user_frames(stacks, result == STACK_WHOLE);
	for (size_t i = pending->kernel_locations.count; i--;)
		stack = emit_stack(&stacks->core->emitter, stack,
				   pending->kernel_locations.items[i]);
	if (pending->record->kind == RECORD_COUNTED_STACK) {
		stacks->observer.learnt_stack(stacks->observer.context, pending->record,
					      pending->task, stack);
		return true;
	}
	stacks->unwound++;
	stacks->out_of_bytes += result == STACK_OUT_OF_BYTES && sample->filled_the_copy;
	emit(&stacks->core->emitter,
	     (struct event){ EVENT_SAMPLE, core_time(stacks->core, pending->record->time),
			     .sample = { pending->task, stack, MAX(sample->period, 1) } });
	return true;
}

static bool resolve(struct stacks *stacks, const struct pending_stack *pending)
{
	stacks->current = pending;

	bool resolved = resolve_sample(stacks, pending);
	stacks->current = NULL;
	return resolved;
}

static void release(const struct pending_stack *pending)
{
	address_space_release(pending->space);
	jit_code_release(pending->jit);
	free(pending->kernel_locations.items);
	free(pending->record);
}

static void retry_waiting(void *context)
{
	struct stacks *stacks = context;
	size_t kept = 0;

	vec_foreach(pending, &stacks->waiting) {
		if (resolve(stacks, pending)) {
			stacks->waiting_bytes -= pending->record->size;
			release(pending);
		} else {
			stacks->waiting.items[kept++] = *pending;
		}
	}
	stacks->waiting.count = kept;
}

static bool is_repeat(struct thread *thread, const struct sample_record *sample)
{
	if (thread->set_serial != sample->set_serial)
		map_free(&thread->events);
	thread->set_serial = sample->set_serial;

	struct map_entry *counted = map_insert(&thread->events, sample->cpu);
	if (!counted->value)
		counted->value = sample->event_id;
	return counted->value != sample->event_id;
}

static uint32_t task_of(struct stacks *stacks, struct process *process, uint32_t tid)
{
	struct thread *thread = process_thread(process, tid);

	if (!thread->task || emitter_task_is_shared(&stacks->core->emitter, thread->task))
		thread->task = emit_task(
			&stacks->core->emitter,
			(struct task){ 0, process->pid, tid, process->birth, 0, thread->comm,
				       process->comm,
				       process_table_container(&stacks->processes, process) });
	return thread->task;
}

/* A task with no PID: the idle task, one outside our namespace, or one that has been reaped. */
static uint32_t nameless_task(struct stacks *stacks, const struct record *record)
{
	bool may_be_idle = !record->pid && record->kind == RECORD_SAMPLE &&
			   record->sample.user_part == USER_NONE;
	const char *name = record->pid ? "[exited]" : may_be_idle ? "[idle]" : "[other namespace]";

	return emit_task(&stacks->core->emitter,
			 (struct task){ .birth = UINT32_MAX - (record->pid ? 0 : 1 + may_be_idle),
					.flags = may_be_idle ? TASK_IDLE : 0,
					.comm = name,
					.process_comm = name });
}

static uint64_t first_user_address(const struct record *record)
{
	if (record->sample.user_frames.count)
		return record->sample.user_frames.items[0];
	return record->sample.user_part == USER_NONE ? 0
						     : record->sample.user.registers[REGISTER_IP];
}

/* Returns false for a sample that has come already. */
static bool find_process(struct stacks *stacks, struct pending_stack *pending)
{
	struct record *record = pending->record;
	uint64_t address = first_user_address(record);

	if (!record->pid || record->pid > LARGEST_PID) {
		pending->task = nameless_task(stacks, record);
		return true;
	}

	struct process *process = process_table_get(&stacks->processes, record->pid);
	const struct code_region *region = address_space_find(process->space, address);
	bool is_in_user_code = !record->sample.kernel_frames.count;

	/* In the middle of an exec there is no user stack, and the registers are the old program's.
	 */
	process->is_in_exec &= !region && !is_in_user_code;
	if (process->is_in_exec)
		record->sample.user_part = USER_NONE;
	if (process->maps_are_stale || (!region && is_in_user_code))
		process_table_refresh(&stacks->processes, process);
	/* A forked child has its parent's compiled code without ever mapping it. */
	else if (region && !region->file && !region->is_for_uprobes)
		jit_names_attach(&stacks->jits, process, record->tid);
	if (process->is_stuck && !process->is_explained) {
		core_say(stacks->core, MESSAGE_PROBLEM,
			 "the code of PID %u has no names for now: /proc/%u/maps does not answer",
			 process->pid, process->pid);
		process->is_explained = true;
	}

	if (record->kind == RECORD_SAMPLE && stacks->may_repeat &&
	    is_repeat(process_thread(process, record->tid), &record->sample))
		return false;
	pending->task = task_of(stacks, process, record->tid);
	pending->space = address_space_share(process->space);
	pending->jit = jit_code_share(process->jit);
	return true;
}

static void add_stack(struct stacks *stacks, struct record *record)
{
	struct pending_stack pending = { .record = record };

	if (!find_process(stacks, &pending)) {
		free(record);
		return;
	}
	pending.kernel_locations = locate_kernel_frames(stacks, record->sample.kernel_frames);
	if (!resolve(stacks, &pending)) {
		if (stacks->waiting_bytes < MOST_WAITING_BYTES || record->kind != RECORD_SAMPLE) {
			stacks->waiting_bytes += record->size;
			vec_push(&stacks->waiting, pending);
			return;
		}
		emit_loss(&stacks->core->emitter, core_time(stacks->core, record->time),
			  LOSS_SAMPLES, 1);
	}
	release(&pending);
}

static void announce_mapping(const struct stacks *stacks, const struct record *record)
{
	const struct process *process = map_pointer(&stacks->processes.processes, record->pid);
	const struct code_region *region =
		process ? address_space_find(process->space, record->mapping.start) : NULL;

	if (region && region->file)
		stacks->observer.saw_file(stacks->observer.context, region->file, false);
}

void stacks_add(struct stacks *stacks, struct record *record)
{
	if (record->kind == RECORD_SAMPLE || record->kind == RECORD_COUNTED_STACK) {
		add_stack(stacks, record);
		return;
	}
	if (record->kind == RECORD_LOSS) {
		emit_loss(&stacks->core->emitter, core_time(stacks->core, record->time),
			  record->loss.kind, record->loss.count);
		if (record->loss.kind == LOSS_PROCESS_RECORDS)
			process_table_distrust(&stacks->processes);
	}
	if (record->kind == RECORD_BPF_CODE)
		kernel_names_announce(&stacks->kernel, &record->bpf_code);
	process_table_apply(&stacks->processes, record);
	if (record->kind == RECORD_MAPPING)
		announce_mapping(stacks, record);
	free(record);
}

static void found_anonymous_code(void *context, struct process *process, uint32_t tid)
{
	jit_names_attach(context, process, tid);
}

static void left_program(UNUSED void *context, struct process *process)
{
	jit_code_release(process->jit);
	process->jit = NULL;
}

void stacks_init(struct stacks *stacks, struct core *core, struct stack_observer observer)
{
	*stacks = (struct stacks){
		.core = core,
		.processes.observer = { &stacks->jits, found_anonymous_code, left_program },
		.files = { .core = core,
			   .on_loaded = retry_waiting,
			   .context = stacks,
			   .lock = PTHREAD_MUTEX_INITIALIZER },
		.jits.core = core,
		.observer = observer,
		.unwinder = { .find = find_code, .context = stacks },
	};
	kernel_names_init(&stacks->kernel, core);
}

void stacks_renumber(struct stacks *stacks, struct renumbering *renumbering)
{
	map_free(&stacks->user_stacks);
	vec_foreach(pending, &stacks->waiting)
		pending->task = renumber_task(renumbering, pending->task);
	map_foreach(process, &stacks->processes.processes)
		map_foreach(entry, &((struct process *)process->pointer)->threads) {
			struct thread *thread = entry->pointer;

			thread->task = renumber_task(renumbering, thread->task);
		}
}

void stacks_update_inlines(struct stacks *stacks)
{
	if (!stacks->wants_inlines)
		return;
	inlines_resolve(stacks->core, stacks->kernel.dwarf);
	vec_foreach(image, &stacks->files.images)
		inlines_resolve(stacks->core, (*image)->dwarf);
}

void stacks_update_names(struct stacks *stacks, bool last)
{
	kernel_names_update(&stacks->kernel, last);
	jit_names_update(&stacks->jits);
	stacks_update_inlines(stacks);
}

void stacks_free(struct stacks *stacks)
{
	vec_foreach(pending, &stacks->waiting)
		release(pending);
	vec_free(&stacks->waiting);
	vec_free(&stacks->frames);
	vec_free(&stacks->locations);
	map_free(&stacks->user_stacks);
	unwinder_free(&stacks->unwinder);
	process_table_free(&stacks->processes);
	jit_names_free(&stacks->jits);
	file_names_free(&stacks->files);
	kernel_names_free(&stacks->kernel);
}
