#include "resolve/resolver.h"

#include "base/file.h"
#include "resolve/interruptions.h"
#include "symbols/unwind/skid.h"

/* Past this, samples that wait for a file are counted as lost. */
#define MOST_WAITING_BYTES ((size_t)128 << 20)

/* The kernel's default, and the most that our BPF programs take. */
enum {
	USUAL_LONGEST_CHAIN = 127
};

static enum code_state find_code(void *context, uint64_t address, struct code_place *place)
{
	struct resolver *resolver = context;
	const struct code_region *region = address_space_find(resolver->current->space, address);

	*place = (struct code_place){ 0 };
	/* A stepped instruction does not tell whose it is, so its frame cannot be unwound. */
	if (!region || region->is_for_uprobes)
		return CODE_UNMAPPED;
	if (!region->file)
		return CODE_FOUND;
	if (resolver->current->record->sample.counted.credit)
		resolver->observer.saw_file(resolver->observer.context, region->file, true);

	const struct sampled_file *file = file_names_load(&resolver->files, region->file);
	if (!file)
		return CODE_NOT_LOADED_YET;
	if (file->object &&
	    object_file_address_of(file->object, address - region->start + region->offset,
				   &place->address))
		place->file = file->object;
	return CODE_FOUND;
}

static enum step_result ask_runtime(void *context, struct runtime_step *step)
{
	const struct pending_stack *pending = ((const struct resolver *)context)->current;

	return runtimes_step(pending->runtimes, pending->record, step);
}

static uint32_t nameless_location(struct resolver *resolver, uint32_t *location, const char *name,
				  const char *note)
{
	struct emitter *emitter = resolver->context->emitter;

	if (!*location) {
		struct code_site site = { .image = emit_image(emitter,
							      (struct image){ .kind = IMAGE_NONE,
									      .name = name }) };

		site.function = emit_function(emitter, (struct function){ .image_id = site.image,
									  .flags = FUNCTION_UNNAMED,
									  .name = name,
									  .note = note });
		inlines_name_site(resolver->context, NULL, &site);
		*location = site.location;
	}
	return *location;
}

/* `*enters_interrupt` is set for a frame of the kernel: see kernel_names_location(). */
static uint32_t locate(struct resolver *resolver, struct raw_frame frame, bool *enters_interrupt)
{
	if (frame.kind == FRAME_KERNEL)
		return kernel_names_location(&resolver->kernel, frame.address, enters_interrupt);

	uint32_t location = runtimes_locate(resolver->current->runtimes, frame);
	if (location)
		return location;
	if (frame.file)
		return file_names_location(&resolver->files, frame.file,
					   frame.file->object ? frame.address : 0);
	return nameless_location(
		resolver, &resolver->unknown_location, "[unknown]",
		"in no known mapping: the process left before it could be examined, is outside our "
		"PID namespace, or records of it were lost");
}

/* The file, if any, must have been loaded. */
static struct raw_frame raw_frame_in(const struct code_region *region, uint64_t address)
{
	struct sampled_file *file = region && region->file ? region->file->sampled : NULL;
	struct raw_frame frame = { FRAME_NATIVE, .file = file };

	if (file && file->object &&
	    object_file_address_of(file->object, address - region->start + region->offset,
				   &frame.address))
		return frame;
	if (region && (!file || text_starts_with(file->path, MEMFD_PREFIX)))
		frame = (struct raw_frame){ FRAME_RUNTIME, address, file };
	/* A file that cannot be read has one location, which says why. */
	if (file && file->object)
		frame.file = NULL;
	return frame;
}

/* A program that embeds an interpreter does not give that away until its file is loaded. */
static void offer_interpreter(struct resolver *resolver, const struct code_region *region)
{
	struct pending_stack *pending = resolver->current;
	struct process *process = map_pointer(&resolver->processes.processes, pending->record->pid);

	if (!process || process->space != pending->space)
		return;
	process_table_offer_code(&resolver->processes, process, pending->record->tid, region);
	pending->runtimes = pending->runtimes ?: runtimes_share(process->runtimes);
}

/* Makes `user` of `frames`, from `first` on. */
static void prepare_user_frames(struct resolver *resolver, size_t first, bool is_whole)
{
	const struct record *record = resolver->current->record;
	const struct code_region *interpreter = NULL;

	resolver->user.record = record;
	resolver->user.is_whole = is_whole;
	resolver->user.thread_name = NULL;
	resolver->user.frames.count = 0;
	for (size_t i = first; i < resolver->frames.count; i++) {
		uint64_t address = resolver->frames.items[i];
		const struct code_region *region =
			address_space_find(resolver->current->space, address);
		struct stack_frame frame = { raw_frame_in(region, address), .address = address };

		if (record->sample.user_part == USER_NATIVE)
			frame.facts = resolver->unwinder.facts.items[i];
		else
			frame.facts.is_at_call = i;
		if (region && region->is_for_uprobes)
			frame.location =
				nameless_location(resolver, &resolver->uprobe_location, "[uprobes]",
						  "the cost of a probe: the kernel runs a probed "
						  "instruction here, out of its place");
		if (frame.raw.file && object_file_runtime(frame.raw.file->object))
			interpreter = region;
		vec_push(&resolver->user.frames, frame);
	}
	if (interpreter)
		offer_interpreter(resolver, interpreter);
}

static uint32_t emit_user_frames(struct resolver *resolver)
{
	struct emitter *emitter = resolver->context->emitter;
	uint32_t stack = resolver->user.is_whole ? 0 : emit_truncated_root(emitter);
	uint64_t key = stack;

	resolver->locations.count = 0;
	for (size_t i = resolver->user.frames.count; i--;) {
		const struct stack_frame *frame = &resolver->user.frames.items[i];

		vec_push(&resolver->locations,
			 frame->location ?: locate(resolver, frame->raw, NULL));
		key = hash_mix(key, *vec_last(&resolver->locations));
	}

	uint32_t known = (uint32_t)map_value(&resolver->user_stacks, key);
	if (known)
		return known;

	/* One that was merged into [other] may get an id of its own next time. */
	bool is_merged = false;
	vec_foreach(location, &resolver->locations) {
		uint64_t pair = pair_key(stack, *location);

		stack = emit_stack(emitter, stack, *location);
		is_merged |= map_value(&emitter->stacks, pair) != stack;
	}
	if (!is_merged && stack)
		map_insert(&resolver->user_stacks, key)->value = stack;
	return stack;
}

/* The frames from a tracepoint's dispatcher up to the program that took the stack. */
static size_t count_tracing_frames(struct resolver *resolver, struct numbers frames)
{
	enum {
		MOST_TRACING_FRAMES = 6
	};
	static const char *const prefixes[] = { "bpf_trace_run", "__bpf_trace_", "__traceiter_",
						"perf_trace_" };
	size_t count = 0;

	for (size_t i = 0; i + 1 < frames.count && i < MOST_TRACING_FRAMES; i++) {
		const char *module, *name = kernel_names_lookup(&resolver->kernel,
								frames.items[i] - (i > 0), &module);

		for (size_t j = 0; name && j < ARRAY_SIZE(prefixes); j++)
			if (text_starts_with(name, prefixes[j]))
				count = i + 1;
	}
	return count;
}

/* A precise ip in another function than the interrupt's would get that one's callers. */
static uint64_t innermost_kernel_frame(struct resolver *resolver,
				       const struct sample_record *sample)
{
	uint64_t interrupted = sample->kernel_frames.items[0], precise = sample->precise_kernel_ip;
	const char *module,
		*name = precise ? kernel_names_lookup(&resolver->kernel, precise, &module) : NULL;

	return name && name == kernel_names_lookup(&resolver->kernel, interrupted, &module)
		       ? precise
		       : interrupted;
}

static u32_vec locate_kernel_frames(struct resolver *resolver, const struct sample_record *sample)
{
	struct numbers frames = sample->kernel_frames;
	size_t first = resolver->trims_tracepoints || sample->counted.is_in_tracepoint
			       ? count_tracing_frames(resolver, frames)
			       : 0;
	bool is_exact = !first;
	u32_vec locations = { 0 };

	if (frames.count)
		vec_reserve(&locations, frames.count);
	if (sample->is_in_guest)
		vec_push(
			&locations,
			nameless_location(resolver, &resolver->guest_location, "[guest]",
					  "the code of a virtual machine that this thread runs; to "
					  "see its functions, run functop inside it"));
	for (size_t i = first; i < frames.count; i++) {
		/* A return address lies past its call. */
		uint64_t address =
			i ? frames.items[i] - !is_exact : innermost_kernel_frame(resolver, sample);

		vec_push(&locations,
			 locate(resolver, (struct raw_frame){ FRAME_KERNEL, .address = address },
				&is_exact));
	}
	return locations;
}

static enum unwind_result take_walked_frames(struct resolver *resolver,
					     const struct sample_record *sample)
{
	struct code_place place;

	vec_append(&resolver->frames, sample->user_frames.items, sample->user_frames.count);
	vec_foreach(address, &resolver->frames)
		if (find_code(resolver, *address, &place) == CODE_NOT_LOADED_YET)
			return STACK_MUST_WAIT;
	return sample->user_part == USER_WALKED ? STACK_WHOLE : STACK_UNFINISHED;
}

static bool may_be_cut(const struct resolver *resolver, struct numbers kernel_frames)
{
	return kernel_frames.count && (kernel_frames.count == resolver->longest_kernel_chain ||
				       kernel_frames.count == USUAL_LONGEST_CHAIN);
}

static enum unwind_result unwind_sample(struct resolver *resolver,
					const struct sample_record *sample)
{
	struct code_place place;

	resolver->frames.count = 0;
	if (may_be_cut(resolver, sample->kernel_frames))
		return STACK_UNFINISHED;
	if (sample->user_part == USER_WALKED || sample->user_part == USER_CUT)
		return take_walked_frames(resolver, sample);
	if (sample->user_part == USER_NATIVE && sample->is_precise)
		return skid_walk(&resolver->unwinder, &sample->user, &resolver->frames);
	if (sample->user_part == USER_NATIVE)
		return unwinder_walk(&resolver->unwinder, &sample->user, &resolver->frames);
	/* A kernel thread; or a task that is starting or exiting, and has no user memory. */
	if (sample->user_part == USER_NONE)
		return STACK_WHOLE;
	vec_push(&resolver->frames, sample->user.registers[REGISTER_IP]);
	return find_code(resolver, resolver->frames.items[0], &place) == CODE_NOT_LOADED_YET
		       ? STACK_MUST_WAIT
		       : STACK_UNFINISHED;
}

/* Only the C library's root lasts as long as its thread. A coroutine's may lie amid live frames. */
static void note_root(struct resolver *resolver, const struct record *record)
{
	const uint64_t *outermost = vec_last(&resolver->frames);
	struct code_place callee;

	if (resolver->frames.count > 1 &&
	    find_code(resolver, outermost[-1], &callee) == CODE_FOUND && callee.file &&
	    callee.file->is_libc)
		stack_roots_note(&resolver->roots, record->tid, &record->sample.user,
				 resolver->unwinder.outermost_sp, *outermost + 1);
}

static bool resolve_sample(struct resolver *resolver, const struct pending_stack *pending)
{
	const struct sample_record *sample = &pending->record->sample;
	enum unwind_result result = unwind_sample(resolver, sample);

	if (result == STACK_MUST_WAIT)
		return false;
	if (result == STACK_WHOLE && sample->user_part == USER_NATIVE &&
	    pending->record->kind == RECORD_SAMPLE)
		note_root(resolver, pending->record);

	prepare_user_frames(resolver, sample->counted.skips_callee && resolver->frames.count > 1,
			    result == STACK_WHOLE);
	if (!runtimes_weave(pending->runtimes, &resolver->user))
		return false;

	uint32_t stack = emit_user_frames(resolver);
	for (size_t i = pending->kernel_locations.count; i--;)
		stack = emit_stack(resolver->context->emitter, stack,
				   pending->kernel_locations.items[i]);
	if (pending->record->kind == RECORD_COUNTED_STACK) {
		resolver->observer.learnt_stack(resolver->observer.context, pending->record,
						pending->task, stack);
		return true;
	}
	resolver->needs.samples++;
	resolver->needs.links += sample->user.chain_length;
	resolver->needs.chain +=
		sample->user_part == USER_NATIVE && resolver->unwinder.needed_chain;
	resolver->needs.larger_copy += result == STACK_OUT_OF_BYTES && sample->filled_the_copy;
	emit(resolver->context->emitter,
	     (struct event){ EVENT_SAMPLE,
			     emitter_time(resolver->context->emitter, pending->record->time),
			     .sample = { pending->task, stack, MAX(sample->period, 1) } });
	return true;
}

static bool resolve(struct resolver *resolver, struct pending_stack *pending)
{
	resolver->current = pending;

	bool resolved = resolve_sample(resolver, pending);
	resolver->current = NULL;
	return resolved;
}

static void release(const struct pending_stack *pending)
{
	address_space_release(pending->space);
	runtimes_unshare(pending->runtimes);
	free(pending->kernel_locations.items);
	free(pending->record);
}

static void retry_waiting(void *context)
{
	struct resolver *resolver = context;
	size_t kept = 0;

	vec_foreach(pending, &resolver->waiting) {
		if (resolve(resolver, pending)) {
			resolver->waiting_bytes -= pending->record->size;
			release(pending);
		} else {
			resolver->waiting.items[kept++] = *pending;
		}
	}
	resolver->waiting.count = kept;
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

static uint32_t task_of(struct resolver *resolver, struct process *process, uint32_t tid)
{
	struct thread *thread = process_thread(process, tid);

	if (!thread->task || emitter_task_is_shared(resolver->context->emitter, thread->task))
		thread->task = emit_task(
			resolver->context->emitter,
			(struct task){ 0, process->pid, tid, process->birth, 0, thread->comm,
				       process->comm,
				       process_table_container(&resolver->processes, process) });
	return thread->task;
}

/* A task with no PID: the idle task, one outside our namespace, or one that has been reaped. */
static uint32_t nameless_task(struct resolver *resolver, const struct record *record)
{
	bool may_be_idle = !record->pid && record->kind == RECORD_SAMPLE &&
			   record->sample.user_part == USER_NONE;
	const char *name = record->pid ? "[exited]" : may_be_idle ? "[idle]" : "[other namespace]";

	return emit_task(resolver->context->emitter,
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

/* Returns whether an interrupt has ended the wait. If so the record is left with only its frames.
 */
static bool find_interruption(struct resolver *resolver, struct pending_stack *pending)
{
	struct sample_record *sample = &pending->record->sample;
	struct interruption found = interruption_in(&resolver->kernel, sample->kernel_frames);

	if (!found.name)
		return false;
	sample->kernel_frames.count = found.frame_count;
	sample->user_part = USER_NONE;
	sample->runtime_frames.count = 0;
	pending->task =
		emit_task(resolver->context->emitter, (struct task){ .flags = TASK_INTERRUPT,
								     .comm = found.name,
								     .process_comm = found.name });
	return true;
}

/* No record tells of its new names and mappings. */
static void meet_stranger(struct process *process, const struct record *record)
{
	struct thread *thread = process_thread(process, record->tid);

	process->maps_are_stale = true;
	text_copy(thread->comm, record->sample.counted.comm);
	thread->task = 0;
}

/* Returns false for a sample that has come already. */
static bool find_process(struct resolver *resolver, struct pending_stack *pending)
{
	struct record *record = pending->record;
	uint64_t address = first_user_address(record);

	if (record->sample.counted.is_waker && find_interruption(resolver, pending))
		return true;
	if (!record->pid || record->pid > LARGEST_PID) {
		pending->task = nameless_task(resolver, record);
		return true;
	}

	struct process *process = process_table_get(&resolver->processes, record->pid);
	const struct code_region *region = address_space_find(process->space, address);
	bool is_in_user_code = !record->sample.kernel_frames.count;

	/* In the middle of an exec there is no user stack, and the registers are the old program's.
	 */
	process->is_in_exec &= !region && !is_in_user_code;
	if (process->is_in_exec)
		record->sample.user_part = USER_NONE;
	if (process->maps_are_stale || (!region && is_in_user_code))
		process_table_refresh(&resolver->processes, process);
	/* A forked child has its parent's code without ever mapping it. */
	else if (region && !region->is_for_uprobes)
		process_table_offer_code(&resolver->processes, process, record->tid, region);
	if (process->is_stuck && !process->is_explained) {
		emit_message(
			resolver->context->emitter, MESSAGE_PROBLEM,
			"the code of PID %u has no names for now: /proc/%u/maps does not answer",
			process->pid, process->pid);
		process->is_explained = true;
	}

	if (record->sample.counted.is_stranger)
		meet_stranger(process, record);
	if (record->kind == RECORD_SAMPLE && resolver->may_repeat &&
	    is_repeat(process_thread(process, record->tid), &record->sample))
		return false;
	pending->task = task_of(resolver, process, record->tid);
	pending->space = address_space_share(process->space);
	pending->runtimes = runtimes_share(process->runtimes);
	return true;
}

static void add_stack(struct resolver *resolver, struct record *record)
{
	struct pending_stack pending = { .record = record };

	if (!find_process(resolver, &pending)) {
		free(record);
		return;
	}
	pending.kernel_locations = locate_kernel_frames(resolver, &record->sample);
	if (!resolve(resolver, &pending)) {
		if (resolver->waiting_bytes < MOST_WAITING_BYTES || record->kind != RECORD_SAMPLE) {
			resolver->waiting_bytes += record->size;
			vec_push(&resolver->waiting, pending);
			return;
		}
		emit_loss(resolver->context->emitter,
			  emitter_time(resolver->context->emitter, record->time), LOSS_SAMPLES, 1);
	}
	release(&pending);
}

static void announce_mapping(const struct resolver *resolver, const struct record *record)
{
	const struct process *process = map_pointer(&resolver->processes.processes, record->pid);
	const struct code_region *region =
		process ? address_space_find(process->space, record->mapping.start) : NULL;

	if (region && region->file && resolver->observer.saw_file)
		resolver->observer.saw_file(resolver->observer.context, region->file, false);
}

void resolver_add(struct resolver *resolver, struct record *record)
{
	if (record->kind == RECORD_SAMPLE || record->kind == RECORD_COUNTED_STACK) {
		add_stack(resolver, record);
		return;
	}
	if (record->kind == RECORD_LOSS) {
		emit_loss(resolver->context->emitter,
			  emitter_time(resolver->context->emitter, record->time), record->loss.kind,
			  record->loss.count);
		if (record->loss.kind == LOSS_PROCESS_RECORDS)
			process_table_distrust(&resolver->processes);
	}
	if (record->kind == RECORD_BPF_CODE)
		kernel_names_announce(&resolver->kernel, &record->bpf_code);
	process_table_apply(&resolver->processes, record);
	if (record->kind == RECORD_MAPPING)
		announce_mapping(resolver, record);
	free(record);
}

static bool still_sleeps(void *owner, const struct record *record)
{
	const struct resolver *resolver = owner;

	return resolver->observer.still_sleeps(resolver->observer.context, record);
}

void resolver_init(struct resolver *resolver, const struct resolve_context *context,
		   struct stack_observer observer)
{
	*resolver = (struct resolver){
		.context = context,
		.processes = { context,
			       .runtimes.host = { context, resolver, retry_waiting, still_sleeps,
						  &resolver->files, &resolver->scripts } },
		.scripts = { context->emitter },
		.files = { .context = context, .on_loaded = retry_waiting, .owner = resolver },
		.observer = observer,
		.unwinder = { .find = find_code, .ask_runtime = ask_runtime, .context = resolver },
	};
	if (!context->recorded)
		resolver->longest_kernel_chain = (size_t)file_read_number(
			AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", USUAL_LONGEST_CHAIN);
	kernel_names_init(&resolver->kernel, context);
}

void resolver_renumber(struct resolver *resolver, struct renumbering *renumbering)
{
	map_free(&resolver->user_stacks);
	vec_foreach(pending, &resolver->waiting)
		pending->task = renumber_task(renumbering, pending->task);
	map_foreach(process, &resolver->processes.processes)
		map_foreach(entry, &((struct process *)process->pointer)->threads) {
			struct thread *thread = entry->pointer;

			thread->task = renumber_task(renumbering, thread->task);
		}
}

void resolver_update_inlines(struct resolver *resolver)
{
	if (!resolver->wants_inlines)
		return;
	inlines_resolve(resolver->context, &resolver->kernel.inlines);
	vec_foreach(file, &resolver->files.files)
		inlines_resolve(resolver->context, &(*file)->inlines);
}

void resolver_update_names(struct resolver *resolver, bool last)
{
	kernel_names_update(&resolver->kernel, last);
	runtimes_update(&resolver->processes.runtimes);
	resolver_update_inlines(resolver);
}

void resolver_free(struct resolver *resolver)
{
	vec_foreach(pending, &resolver->waiting)
		release(pending);
	vec_free(&resolver->waiting);
	vec_free(&resolver->frames);
	vec_free(&resolver->user.frames);
	vec_free(&resolver->locations);
	map_free(&resolver->user_stacks);
	unwinder_free(&resolver->unwinder);
	process_table_free(&resolver->processes);
	script_names_free(&resolver->scripts);
	file_names_free(&resolver->files);
	kernel_names_free(&resolver->kernel);
}
