#include "model/call_builder.h"

#define NO_STEP SIZE_MAX
#define CONTEXT_FLAGS (TRACE_HARD_IRQ | TRACE_SOFT_IRQ | TRACE_NMI)

struct open_frame {
	uint32_t function;
	int32_t depth;
	size_t step; /* NO_STEP for a frame that is left out of the tree */
	uint64_t callee_time;
	enum scheduler_role role;
};

/* The scheduler's run between two instructions of a function. It becomes one step. */
struct preemption {
	size_t below; /* how many frames were open at its start; 0 while there is none */
	uint64_t began, ended, callee_time;
	uint8_t preempt_count;
};

struct open_call {
	struct traced_call call;
	uint64_t thread;
	VEC(struct open_frame) frames;
	struct preemption preemption;
	uint8_t context;
	bool broken;
	uint32_t paired_on;	    /* 1 + the CPU of its last record, if that was paired; or 0 */
	uint64_t interrupted_since; /* or 0 */
	struct open_call *next;	    /* the call that this one interrupted, or the next spare one */
};

/* Every CPU has an idle task, and all have the id 0. */
static uint64_t thread_key(const struct trace_record *record)
{
	return pair_key(record->tid ? 0 : record->cpu + 1, record->tid);
}

static struct open_call *open_call(struct call_builder *builder, const struct trace_record *record,
				   struct open_call *interrupted)
{
	struct open_call *open = builder->spare ? builder->spare : NEW(struct open_call);

	builder->spare = open->next;
	open->next = interrupted;
	open->context = record->flags & CONTEXT_FLAGS;
	open->frames.count = open->call.steps.count = 0;
	open->call.start = record->time;
	open->call.interrupted = open->interrupted_since = 0;
	open->paired_on = 0;
	open->preemption.below = 0;
	open->call.tid = record->tid;
	open->call.cpu = record->cpu;
	open->call.overflowed = open->call.is_cut = open->broken = false;
	open->thread = thread_key(record);
	map_insert(&builder->open, open->thread)->pointer = builder->latest = open;
	return open;
}

/* Returns the call that is open after it. */
static struct open_call *close_call(struct call_builder *builder, struct open_call *open)
{
	struct open_call *interrupted = open->next;

	if (interrupted)
		map_insert(&builder->open, open->thread)->pointer = interrupted;
	else
		map_remove(&builder->open, open->thread);
	builder->latest = NULL;
	open->next = builder->spare;
	builder->spare = open;
	return interrupted;
}

static void drop_calls(struct call_builder *builder, struct open_call *open)
{
	for (; open; open = close_call(builder, open))
		builder->dropped += open->call.steps.count > 0;
}

/* Returns its index, or NO_STEP if there is no room. */
static inline size_t add_step(struct traced_call *call, uint32_t function, size_t depth,
			      uint64_t time)
{
	call->overflowed |= call->steps.count == MOST_CALL_STEPS;
	if (call->overflowed)
		return NO_STEP;
	vec_push(&call->steps, { function, depth, .start = time - MIN(call->start, time) });
	return call->steps.count - 1;
}

static inline void push_frame(struct open_call *open, const struct trace_record *record,
			      bool hidden)
{
	size_t step =
		hidden ? NO_STEP
		       : add_step(&open->call, record->function, open->frames.count, record->time);

	vec_push(&open->frames,
		 { record->function, record->depth, step, .role = record->scheduler_role });
}

static bool begins_preemption(const struct open_call *open, const struct trace_record *entry)
{
	return entry->scheduler_role == SCHEDULER_BEGINS && entry->flags & TRACE_NEED_RESCHED &&
	       !open->preemption.below && vec_last(&open->frames)->role != SCHEDULER_YIELDS;
}

/* The scheduler makes all its calls with interrupts and preemption off. */
static bool ends_preemption(const struct open_call *open, const struct trace_record *record)
{
	if (open->preemption.below != open->frames.count || record->flags & TRACE_NMI)
		return false;
	return record->kind == TRACE_EXIT || !(record->flags & TRACE_IRQS_OFF) ||
	       record->flags & CONTEXT_FLAGS || record->scheduler_role == SCHEDULER_BEGINS ||
	       record->preempt_count < open->preemption.preempt_count;
}

/* The step goes below the innermost function that is shown. */
static void end_preemption(const struct call_builder *builder, struct open_call *open)
{
	const struct preemption *past = &open->preemption;
	size_t depth = open->frames.count;

	open->preemption.below = 0;
	while (depth && open->frames.items[depth - 1].step == NO_STEP)
		depth--;

	size_t index =
		depth ? add_step(&open->call, builder->preempted, depth, past->began) : NO_STEP;
	if (index == NO_STEP)
		return;

	struct call_step *step = &open->call.steps.items[index];
	step->duration = step->self = builder->without_sleep
					      ? past->callee_time
					      : past->ended - MIN(past->began, past->ended);
	open->frames.items[depth - 1].callee_time += step->duration;
}

static void leave_scheduler_callee(const struct call_builder *builder, struct open_call *open,
				   const struct trace_record *exit, bool is_last)
{
	open->preemption.ended = exit->time;
	open->preemption.callee_time += exit->duration;
	if (is_last)
		end_preemption(builder, open);
}

/* It waits for the root's exit, so that the call is counted once. */
static void give_up(struct open_call *open)
{
	open->broken = true;
	open->frames.count = 1;
	open->preemption.below = 0;
}

static void add_entry(struct call_builder *builder, struct open_call *open,
		      const struct trace_record *record)
{
	uint8_t context = record->flags & CONTEXT_FLAGS;
	bool interrupts = record->is_interrupt_edge || context != (open ? open->context : 0);
	bool hidden = interrupts && !builder->with_interrupts;
	bool starts = builder->any_root ? record->depth == 0 : record->is_root;

	/*
	 * A root as shallow as the open one means that the open one's exit is missing. An interrupt
	 * proves nothing: the kernel lowers the depth before it writes the exit.
	 */
	if (open && starts && !interrupts && record->depth <= open->frames.items[0].depth) {
		drop_calls(builder, open);
		open = NULL;
	}
	if (open && open->frames.count == MOST_CALL_FRAMES)
		give_up(open);
	if (open && begins_preemption(open, record))
		open->preemption =
			(struct preemption){ open->frames.count, record->time, record->time,
					     .preempt_count = record->preempt_count };
	if (open && (vec_last(&open->frames)->step == NO_STEP || open->preemption.below))
		hidden = true;

	if (record->is_root && (!open || (hidden && !open->call.overflowed)))
		push_frame(open_call(builder, record, open), record, false);
	else if (open)
		push_frame(open, record, hidden);
	else if (starts)
		push_frame(open_call(builder, record, NULL), record, hidden);
}

static void add_lone_exit(struct call_builder *builder, const struct trace_record *record)
{
	if (record->depth || !(record->is_root || builder->any_root))
		return;
	if (map_find(&builder->evicted, thread_key(record)))
		map_remove(&builder->evicted, thread_key(record));
	else
		builder->dropped++;
}

static void add_exit(struct call_builder *builder, struct open_call *open,
		     const struct trace_record *record)
{
	if (!open) {
		add_lone_exit(builder, record);
		return;
	}

	struct open_frame frame = open->frames.items[--open->frames.count];
	if (frame.depth != record->depth ||
	    (record->function && frame.function != record->function)) {
		/* Records are missing. */
		give_up(open);
		if (record->depth <= open->frames.items[0].depth)
			drop_calls(builder, open);
		return;
	}
	if (frame.step != NO_STEP) {
		struct call_step *step = &open->call.steps.items[frame.step];
		uint64_t duration = record->duration;

		/* A preemption can come between the start of its clock and its entry record. */
		if (frame.step && step[-1].function == builder->preempted && !record->is_paired)
			duration = MIN(duration, record->time - MIN(open->call.start + step->start,
								    record->time));
		/* Each CPU has its own clock, so after a migration callees can seem longer. */
		step->duration = MAX(duration, frame.callee_time);
		step->self = step->duration - frame.callee_time;
		open->call.is_cut |= record->is_cut;
		if (open->frames.count)
			vec_last(&open->frames)->callee_time += step->duration;
	}
	if (open->frames.count && open->frames.count == open->preemption.below)
		leave_scheduler_callee(builder, open, record, frame.role == SCHEDULER_SWITCHED);
	if (open->frames.count)
		return;
	open->call.end = record->time;
	if (open->call.steps.count && (open->broken || open->call.start < builder->gap_end))
		builder->dropped++;
	else if (open->call.steps.count)
		builder->handle(builder->context, &open->call);
	close_call(builder, open);
}

static void time_interrupts(struct open_call *open, const struct trace_record *record)
{
	if (open->interrupted_since)
		open->call.interrupted += record->time - MIN(open->interrupted_since, record->time);
	open->interrupted_since =
		(record->flags & CONTEXT_FLAGS) != open->context ? record->time : 0;
}

/*
 * The kernel pairs an entry with the next record of its CPU. If the thread has left that CPU, that
 * can be the exit of a later call, with that call's duration.
 */
static void check_pairing(struct open_call *open, const struct trace_record *record)
{
	open->broken |= open->paired_on && open->paired_on != record->cpu + 1;
	open->paired_on = record->is_paired ? record->cpu + 1 : 0;
}

static void evict_all(struct call_builder *builder)
{
	struct map threads = map_copy(&builder->open);

	call_builder_drop_open(builder);
	builder->evicted = threads;
	builder->was_crowded = true;
}

void call_builder_add(struct call_builder *builder, const struct trace_record *record)
{
	if (builder->open.count > MOST_OPEN_CALLS)
		evict_all(builder);

	if (!builder->latest || builder->latest->thread != thread_key(record))
		builder->latest = map_pointer(&builder->open, thread_key(record));

	struct open_call *open = builder->latest;
	if (open && record->kind != TRACE_GAP) {
		time_interrupts(open, record);
		check_pairing(open, record);
		if (ends_preemption(open, record))
			end_preemption(builder, open);
	}
	/* Any thread may have visited the CPU that lost records, so no call across a gap is safe.
	 */
	if (record->kind == TRACE_GAP)
		builder->gap_end = MAX(builder->gap_end, record->time);
	else if (record->kind == TRACE_ENTRY)
		add_entry(builder, open, record);
	else if (record->kind == TRACE_EXIT)
		add_exit(builder, open, record);
}

void call_builder_drop_open(struct call_builder *builder)
{
	struct map threads = map_copy(&builder->open);

	map_foreach(entry, &threads)
		drop_calls(builder, entry->pointer);
	map_free(&threads);
	map_free(&builder->open);
	map_free(&builder->evicted);
	while (builder->spare) {
		struct open_call *spare = builder->spare;

		builder->spare = spare->next;
		vec_free(&spare->frames);
		vec_free(&spare->call.steps);
		free(spare);
	}
}
