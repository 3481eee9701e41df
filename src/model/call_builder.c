#include "model/call_builder.h"

#define NO_STEP SIZE_MAX
#define CONTEXT_FLAGS (TRACE_HARD_IRQ | TRACE_SOFT_IRQ | TRACE_NMI)

struct open_frame {
	uint32_t function;
	int32_t depth;
	size_t step; /* NO_STEP for a frame that is left out of the tree */
	uint64_t callee_time;
};

struct open_call {
	struct traced_call call;
	uint64_t thread;
	VEC(struct open_frame) frames;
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

static void push_frame(struct open_call *open, const struct trace_record *record, bool hidden)
{
	struct traced_call *call = &open->call;
	struct open_frame frame = { record->function, record->depth, NO_STEP, 0 };

	if (!hidden && call->steps.count == MOST_CALL_STEPS) {
		call->overflowed = true;
	} else if (!hidden) {
		frame.step = call->steps.count;
		vec_push(&call->steps, { record->function, open->frames.count,
					 .start = record->time - MIN(call->start, record->time) });
	}
	vec_push(&open->frames, frame);
}

/* It waits for the root's exit, so that the call is counted once. */
static void give_up(struct open_call *open)
{
	open->broken = true;
	open->frames.count = 1;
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
	if (open && vec_last(&open->frames)->step == NO_STEP)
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

		/* Each CPU has its own clock, so after a migration callees can seem longer. */
		step->duration = MAX(record->duration, frame.callee_time);
		step->self = step->duration - frame.callee_time;
		open->call.is_cut |= record->is_cut;
		if (open->frames.count)
			vec_last(&open->frames)->callee_time += step->duration;
	}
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
