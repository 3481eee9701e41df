#include "resolve/stack_owner.h"

#include "resolve/interruptions.h"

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
			(struct task){ 0, process->pid, tid, process->birth, 0,
				       thread->full_name ?: thread->comm, process->comm,
				       process_table_container(&resolver->processes, process),
				       process_command(process) });
	return thread->task;
}

/* A task with no PID: the idle task, one outside our namespace, or one that has been reaped. */
static uint32_t nameless_task(struct resolver *resolver, const struct record *record)
{
	bool may_be_idle = !record->pid && record->kind == RECORD_SAMPLE &&
			   record->sample.user_part == USER_NONE;

	/* perf counts idle time, and a file's shares are to be the same as there. */
	if (resolver->context->recorded && !record->pid)
		return emit_task(resolver->context->emitter,
				 (struct task){ .birth = UINT32_MAX - 1,
						.comm = "swapper",
						.process_comm = "swapper" });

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

bool stack_owner_find(struct resolver *resolver, struct pending_stack *pending)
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
	if (process->is_in_exec && (region || is_in_user_code))
		process_finish_exec(process);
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

void stack_owner_rename(struct resolver *resolver, struct pending_stack *pending, const char *name)
{
	struct process *process = map_pointer(&resolver->processes.processes, pending->record->pid);
	struct thread *thread = process && process->runtimes == pending->runtimes
					? map_pointer(&process->threads, pending->record->tid)
					: NULL;

	if (!thread)
		return;
	if (!thread->full_name || strcmp(thread->full_name, name) != 0) {
		text_replace(&thread->full_name, name);
		thread->task = 0;
	}
	pending->task = task_of(resolver, process, pending->record->tid);
}
