#include "resolve/resolver.h"

#include "base/file.h"
#include "bpf/shared_jit.h"
#include "linux/process_memory.h"
#include "resolve/kernel_frames.h"
#include "resolve/stack_owner.h"
#include "symbols/unwind/skid.h"

/* Past this, samples that wait for a file are counted as lost. */
#define MOST_WAITING_BYTES ((size_t)128 << 20)

/* It doubles with each try, since a loaded machine may stop a collector halfway. */
#define FIRST_RETRY_DELAY (20 * MILLISECOND)

enum {
	/* The kernel's default, and the most that our BPF programs take. */
	USUAL_LONGEST_CHAIN = 127,
	MOST_DOUBTS = 6,
};

_Static_assert(JIT_MOST_WORDS == FRAME_WORDS, "a walk in BPF gives what a step here does");

/* Leaves `*piece` NULL for code with no readable file. */
static enum code_state find_piece(struct resolver *resolver, uint64_t address,
				  const struct code_piece **piece)
{
	const struct code_region *region = address_space_find(resolver->current->space, address);

	/* A stepped instruction does not tell whose it is, so its frame cannot be unwound. */
	if (!region || region->is_for_uprobes)
		return CODE_UNMAPPED;
	if (!region->file)
		return CODE_FOUND;
	if (resolver->current->record->sample.counted.credit)
		resolver->observer.saw_file(resolver->observer.context, region->file, true);
	if (!file_names_load(&resolver->files, region->file))
		return CODE_NOT_LOADED_YET;
	*piece = recent_code_add(&resolver->recent_code, region, address);
	/* The first is the innermost frame's, which is at any instruction and so seldom in a cache.
	 */
	if (*piece)
		map_prefetch(&(*piece)->file->locations, address + (*piece)->bias);
	return CODE_FOUND;
}

static enum code_state find_code(void *context, uint64_t address, struct code_place *place)
{
	struct resolver *resolver = context;
	const struct code_piece *piece = recent_code_find(&resolver->recent_code, address);
	enum code_state state = piece ? CODE_FOUND : find_piece(resolver, address, &piece);

	*place = piece ? (struct code_place){ piece->file->object, address + piece->bias }
		       : (struct code_place){ 0 };
	return state;
}

static enum step_result ask_runtime(void *context, struct runtime_step *step)
{
	const struct pending_stack *pending = ((const struct resolver *)context)->current;

	return runtimes_step(pending->runtimes, pending->record, step);
}

static uint32_t locate(struct resolver *resolver, struct raw_frame frame)
{
	uint32_t location = runtimes_locate(resolver->current->runtimes, frame);
	if (location)
		return location;
	if (frame.file)
		return file_names_location(&resolver->files, frame.file,
					   frame.file->object ? frame.address : 0);
	return inlines_nameless_site(
		resolver->context, &resolver->unknown_location, "[unknown]",
		resolver->context->recorded
			? "the file does not say what code was here"
			: "this code is in no known file: the process left before it "
			  "could be examined, is outside our "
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

/* A program that embeds a runtime does not give that away until its file is loaded. */
static void offer_runtime_code(struct resolver *resolver, const struct code_region *region)
{
	struct pending_stack *pending = resolver->current;
	struct process *process = map_pointer(&resolver->processes.processes, pending->record->pid);

	if (!process || process->space != pending->space)
		return;
	process_table_offer_code(&resolver->processes, process, pending->record->tid, region);
	pending->runtimes = pending->runtimes ?: runtimes_share(process->runtimes);
}

/* Makes `user` of `frames`, from `first` on. */
static void prepare_user_frames(struct resolver *resolver, size_t first)
{
	const struct record *record = resolver->current->record;
	const struct code_region *of_runtime = NULL;

	resolver->user.record = record;
	resolver->user.wanted_at = resolver->current->retry_at ?: record->time;
	resolver->user.thread_name = NULL;
	resolver->user.frames.count = 0;
	for (size_t i = first; i < resolver->frames.count; i++) {
		uint64_t address = resolver->frames.items[i];
		const struct code_region *region =
			address_space_find(resolver->current->space, address);
		struct stack_frame frame = { raw_frame_in(region, address), .address = address };

		if (i < resolver->unwinder.facts.count)
			frame.facts = resolver->unwinder.facts.items[i];
		if (region && region->is_for_uprobes)
			frame.location = inlines_nameless_site(
				resolver->context, &resolver->uprobe_location, "[uprobes]",
				"the cost of a probe: the kernel runs a probed "
				"instruction here, out of its place");
		if (frame.raw.file && object_file_runtime(frame.raw.file->object))
			of_runtime = region;
		vec_push(&resolver->user.frames, frame);
	}
	if (of_runtime)
		offer_runtime_code(resolver, of_runtime);
}

/* The short way, for a stack in which no runtime has a say. Returns whether it is one. */
static bool locate_plain_frames(struct resolver *resolver, size_t first)
{
	resolver->locations.count = 0;
	if (resolver->current->runtimes)
		return false;
	for (size_t i = resolver->frames.count; i-- > first;) {
		uint64_t address = resolver->frames.items[i];
		const struct code_piece *piece = recent_code_find(&resolver->recent_code, address);

		if (!piece || object_file_runtime(piece->file->object))
			return false;
		vec_push(&resolver->locations,
			 file_names_location(&resolver->files, piece->file, address + piece->bias));
	}
	return true;
}

/* The frames that a runtime's step in BPF has taken are followed by their words. */
static enum unwind_result take_walked_frames(struct resolver *resolver,
					     const struct sample_record *sample)
{
	const uint64_t *next = sample->user_frames.items, *end = next + sample->user_frames.count;
	bool knows_steps = runtimes_are_described(resolver->current->runtimes);
	struct code_place place;

	while (next < end) {
		size_t count = MIN(*next >> JIT_WORD_COUNT_SHIFT, (size_t)(end - next - 1));
		uint64_t address = *next++ & ~(UINT64_MAX << JIT_WORD_COUNT_SHIFT);
		struct frame_facts facts = { .is_at_call = count || resolver->frames.count };
		enum code_state state = find_code(resolver, address, &place);

		if (state == CODE_NOT_LOADED_YET)
			return STACK_MUST_WAIT;
		/* BPF had not been told of the runtime yet, and has only guessed the rest. */
		if (knows_steps && !count && state == CODE_FOUND && !place.file)
			return STACK_UNFINISHED;
		memcpy(facts.words, next, count * sizeof(*next));
		next += count;
		vec_push(&resolver->frames, address);
		vec_push(&resolver->unwinder.facts, facts);
	}
	return sample->user_part == USER_WALKED ? STACK_WHOLE : STACK_UNFINISHED;
}

/* In code without frame pointers a chain goes astray, and most often out of all code. */
static enum unwind_result take_chain(struct resolver *resolver, const struct sample_record *sample)
{
	struct code_place place;

	for (size_t i = 0; i < sample->user_frames.count; i++) {
		enum code_state state = find_code(resolver, sample->user_frames.items[i], &place);

		if (state == CODE_NOT_LOADED_YET)
			return STACK_MUST_WAIT;
		if (state == CODE_UNMAPPED && i)
			return STACK_UNFINISHED;
		vec_push(&resolver->frames, sample->user_frames.items[i]);
	}
	return sample->filled_the_copy ? STACK_UNFINISHED : STACK_WHOLE;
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

	resolver->frames.count = resolver->unwinder.facts.count = 0;
	if (may_be_cut(resolver, sample->kernel_frames))
		return STACK_UNFINISHED;
	if (sample->user_part == USER_WALKED || sample->user_part == USER_CUT)
		return take_walked_frames(resolver, sample);
	if (sample->user_part == USER_CHAIN)
		return take_chain(resolver, sample);
	if (sample->user_part == USER_OTHER)
		return other_unwinder_walk(&resolver->other_unwinder, sample->other,
					   &resolver->frames);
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

/*
 * A read fails while a collector is moving what it wants. That costs a sample little, but a counted
 * stack keeps its name for all later hits.
 */
static bool is_worth_another_try(struct resolver *resolver, struct pending_stack *pending)
{
	const struct record *record = pending->record;

	if (record->kind != RECORD_COUNTED_STACK || record->sample.counted.credit ||
	    !resolver->user.has_reader || pending->doubts == MOST_DOUBTS ||
	    resolver->context->jobs->is_closing)
		return false;
	vec_foreach(frame, &resolver->user.frames) {
		if (script_names_is_unknown(&resolver->scripts, frame->location)) {
			pending->retry_at = clock_now() + (FIRST_RETRY_DELAY << pending->doubts++);
			return true;
		}
	}
	return false;
}

/* Makes `locations` of `frames`, outermost first. Returns false if the stack must wait. */
static bool locate_user_frames(struct resolver *resolver, struct pending_stack *pending)
{
	size_t first = pending->record->sample.counted.skips_callee && resolver->frames.count > 1;

	if (locate_plain_frames(resolver, first))
		return true;
	prepare_user_frames(resolver, first);
	if (!runtimes_weave(pending->runtimes, &resolver->user) ||
	    is_worth_another_try(resolver, pending))
		return false;
	if (resolver->user.thread_name)
		stack_owner_rename(resolver, pending, resolver->user.thread_name);
	resolver->locations.count = 0;
	for (size_t i = resolver->user.frames.count; i--;) {
		const struct stack_frame *frame = &resolver->user.frames.items[i];

		vec_push(&resolver->locations, frame->location ?: locate(resolver, frame->raw));
	}
	return true;
}

static bool resolve_sample(struct resolver *resolver, struct pending_stack *pending)
{
	const struct sample_record *sample = &pending->record->sample;
	struct emitter *emitter = resolver->context->emitter;
	enum unwind_result result = unwind_sample(resolver, sample);

	if (result == STACK_MUST_WAIT)
		return false;
	if (result == STACK_WHOLE && sample->user_part == USER_NATIVE &&
	    pending->record->kind == RECORD_SAMPLE)
		note_root(resolver, pending->record);
	resolver->user.is_whole = result == STACK_WHOLE;
	resolver->user.is_in_bare_loop = false;
	if (!locate_user_frames(resolver, pending))
		return false;
	for (size_t i = pending->kernel_locations.count; i--;)
		vec_push(&resolver->locations, pending->kernel_locations.items[i]);

	uint32_t stack = known_stacks_find(
		&resolver->stacks, emitter, pending->record->tid,
		resolver->user.is_whole ? 0 : emit_truncated_root(emitter), &resolver->locations);
	if (pending->record->kind == RECORD_COUNTED_STACK) {
		resolver->observer.learnt_stack(resolver->observer.context, pending->record,
						pending->task, stack);
		return true;
	}
	resolver->needs.samples++;
	resolver->needs.bare_loops += resolver->user.is_in_bare_loop;
	resolver->needs.links += sample->user.chain_length;
	resolver->needs.chain +=
		sample->user_part == USER_NATIVE && resolver->unwinder.needed_chain;
	resolver->needs.larger_copy += result == STACK_OUT_OF_BYTES && sample->filled_the_copy;
	emit(emitter, (struct event){ EVENT_SAMPLE, emitter_time(emitter, pending->record->time),
				      .sample = { pending->task, stack, MAX(sample->period, 1) } });
	return true;
}

static bool resolve(struct resolver *resolver, struct pending_stack *pending)
{
	resolver->current = pending;
	resolver->recent_code.count = 0;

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

static bool is_due(const struct resolver *resolver, uint64_t time)
{
	return !time || clock_now() >= time || resolver->context->jobs->is_closing;
}

/* It may be left behind at any read, and is then started again. */
static void try_waiting(void *context)
{
	struct resolver *resolver = context;

	for (; resolver->tried < resolver->waiting.count; resolver->tried++) {
		struct pending_stack *pending = &resolver->waiting.items[resolver->tried];

		if (is_due(resolver, pending->retry_at) && resolve(resolver, pending)) {
			resolver->waiting_bytes -= pending->record->size;
			release(pending);
			pending->record = NULL;
		} else if (pending->retry_at) {
			resolver->next_retry =
				MIN(resolver->next_retry ?: NEVER, pending->retry_at);
		}
	}
}

void resolver_catch_up(struct resolver *resolver)
{
	if (resolver->next_retry && is_due(resolver, resolver->next_retry))
		resolver->tried = resolver->next_retry = 0;

	size_t first = resolver->tried, kept = first;
	bool reads_memory = false;

	/* First, so that a runtime which has just been met gets none of BPF's guesses. */
	runtimes_describe(&resolver->processes.runtimes);
	for (size_t i = first; i < resolver->waiting.count && !reads_memory; i++)
		reads_memory = runtimes_read_memory(resolver->waiting.items[i].runtimes);
	if (reads_memory)
		process_memory_guard(try_waiting, resolver);
	else
		try_waiting(resolver);
	for (size_t i = first; i < resolver->waiting.count; i++)
		if (resolver->waiting.items[i].record)
			resolver->waiting.items[kept++] = resolver->waiting.items[i];
	resolver->tried = resolver->waiting.count = kept;
}

static void retry_waiting(void *context)
{
	struct resolver *resolver = context;

	resolver->tried = 0;
	resolver_catch_up(resolver);
}

static void add_stack(struct resolver *resolver, struct record *record)
{
	struct pending_stack pending = { .record = record };

	if (!stack_owner_find(resolver, &pending)) {
		free(record);
		return;
	}
	pending.kernel_locations = kernel_frames_locate(&resolver->kernel, &record->sample,
							resolver->trims_tracepoints);

	bool is_perishable = runtimes_read_memory(pending.runtimes);
	if (is_perishable)
		resolver->processes.runtimes.last_haste = clock_now();
	if (is_perishable || !resolve(resolver, &pending)) {
		if (resolver->waiting_bytes < MOST_WAITING_BYTES || record->kind != RECORD_SAMPLE) {
			resolver->waiting_bytes += record->size;
			resolver->tried +=
				!is_perishable && resolver->tried == resolver->waiting.count;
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
		.other_unwinder = { find_code, .context = resolver },
	};
	if (!context->recorded)
		resolver->longest_kernel_chain = (size_t)file_read_number(
			AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", USUAL_LONGEST_CHAIN);
	kernel_names_init(&resolver->kernel, context);
}

void resolver_renumber(struct resolver *resolver, struct renumbering *renumbering)
{
	known_stacks_free(&resolver->stacks);
	vec_foreach(pending, &resolver->waiting)
		pending->task = renumber_task(renumbering, pending->task);
	map_foreach(process, &resolver->processes.processes)
		map_foreach(entry, &((struct process *)process->pointer)->threads) {
			struct thread *thread = entry->pointer;

			thread->task = renumber_task(renumbering, thread->task);
		}
}

void resolver_find_inlines(struct resolver *resolver)
{
	inlines_resolve(resolver->context, &resolver->kernel.inlines);
	vec_foreach(file, &resolver->files.files)
		inlines_resolve(resolver->context, &(*file)->inlines);
}

void resolver_update_inlines(struct resolver *resolver)
{
	if (resolver->wants_inlines)
		resolver_find_inlines(resolver);
}

bool resolver_is_naming(const struct resolver *resolver)
{
	return jobs_are_pending_for(resolver->context->jobs, READING_SYMBOLS);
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
	vec_free(&resolver->recent_code);
	vec_free(&resolver->frames);
	vec_free(&resolver->user.frames);
	vec_free(&resolver->locations);
	known_stacks_free(&resolver->stacks);
	unwinder_free(&resolver->unwinder);
	other_unwinder_free(&resolver->other_unwinder);
	process_table_free(&resolver->processes);
	script_names_free(&resolver->scripts);
	file_names_free(&resolver->files);
	kernel_names_free(&resolver->kernel);
}
