#include "format/import/text_calls.h"

static void hand_over(struct text_calls *calls, const struct text_thread *thread,
		      const struct text_step *root, bool is_root)
{
	struct traced_call *call = &calls->call;
	struct {
		const struct text_step *end;
		size_t step;
	} path[MOST_CALL_FRAMES];
	size_t depth = 0;

	*call = (struct traced_call){ .start = root->start,
				      .end = root->start + root->duration,
				      .tid = thread->tid,
				      .cpu = thread->cpu,
				      .overflowed = thread->was_too_deep,
				      .steps = call->steps };
	call->steps.count = 0;
	if (!is_root) {
		path[depth].end = root + root->size;
		path[depth++].step = 0;
		vec_push(&call->steps, { calls->unknown_root, .duration = root->duration });
	}
	for (const struct text_step *step = root; step < root + root->size; step++) {
		while (depth && step >= path[depth - 1].end)
			depth--;
		if (depth) {
			uint64_t *self = &call->steps.items[path[depth - 1].step].self;

			*self -= MIN(*self, step->duration);
		}
		path[depth].end = step + step->size;
		path[depth].step = call->steps.count;
		vec_push(&call->steps,
			 { step->function, depth++, step->start - MIN(root->start, step->start),
			   step->duration, step->duration });
	}
	calls->handle(calls->context, call);
}

static void mark_broken(struct text_calls *calls, struct text_thread *thread)
{
	calls->dropped += !thread->is_broken;
	thread->is_broken = true;
}

void text_calls_abandon(struct text_calls *calls, struct text_thread *thread)
{
	if (thread->steps.count)
		mark_broken(calls, thread);
	for (size_t i = 0; i < thread->steps.count; i += MAX(thread->steps.items[i].size, 1))
		if (thread->steps.items[i].size)
			hand_over(calls, thread, &thread->steps.items[i], false);
	vec_free(&thread->steps);
	vec_free(&thread->open);
	thread->too_deep = thread->paired_on = 0;
	thread->was_too_deep = false;
}

static void leave_out(struct text_calls *calls, struct text_thread *thread)
{
	calls->was_too_deep = thread->was_too_deep = true;
}

static struct text_step *innermost(const struct text_thread *thread)
{
	return thread->open.count ? &thread->steps.items[*vec_last(&thread->open)] : NULL;
}

/*
 * The kernel prints an entry as a leaf if the next record of its CPU is an exit of that function.
 * If the thread has left that CPU, that can be the exit of a later call, with that call's duration.
 */
static void check_pairing(struct text_calls *calls, struct text_thread *thread,
			  const struct trace_record *record)
{
	if (thread->paired_on && thread->paired_on != record->cpu + 1) {
		thread->steps.count--;
		text_calls_abandon(calls, thread);
	}
	thread->paired_on = 0;
}

void text_calls_enter(struct text_calls *calls, struct text_thread *thread,
		      const struct trace_record *record)
{
	check_pairing(calls, thread, record);

	const struct text_step *caller = innermost(thread);
	int32_t depth = calls->lacks_indentation ? (int32_t)thread->open.count : record->depth;

	if (thread->open.count == DEEPEST_TEXT_CALL) {
		thread->too_deep++;
		leave_out(calls, thread);
		return;
	}
	/*
	 * An interrupt can be one level off either way: the kernel changes the depth before it
	 * writes an entry or an exit. So can all that it calls, if the interrupt itself is filtered
	 * out. Deeper lines are therefore taken, and if an entry is missing its exit will tell.
	 */
	if (caller && depth <= caller->depth - (record->is_interrupt_edge ? 1 : 0))
		text_calls_abandon(calls, thread);
	if (!thread->open.count) {
		thread->cpu = record->cpu;
		thread->is_broken &= depth > 0;
	}
	vec_push(&thread->open, thread->steps.count);
	vec_push(&thread->steps, { record->function, depth, .start = record->time });
}

static void finish_outermost(struct text_calls *calls, struct text_thread *thread, bool is_root)
{
	if (!is_root)
		mark_broken(calls, thread);
	hand_over(calls, thread, thread->steps.items, is_root);
	thread->steps.count = 0;
	thread->was_too_deep = false;
}

/* The deeper calls that ended just before are its callees. */
static void add_lone_exit(struct text_calls *calls, struct text_thread *thread,
			  const struct trace_record *record)
{
	int32_t depth = record->depth;
	size_t first = 0;

	if (depth >= DEEPEST_TEXT_CALL) {
		leave_out(calls, thread);
		return;
	}
	while (first < thread->steps.count && thread->steps.items[first].depth <= depth)
		first += thread->steps.items[first].size;

	struct text_step step = { record->function, depth,
				  record->time - MIN(record->duration, record->time),
				  record->duration, thread->steps.count - first + 1 };
	vec_insert(&thread->steps, first, step);
	thread->cpu = record->cpu;
	if (!depth)
		finish_outermost(calls, thread, true);
}

void text_calls_exit(struct text_calls *calls, struct text_thread *thread,
		     const struct trace_record *record)
{
	check_pairing(calls, thread, record);

	struct text_step *step = innermost(thread);
	if (thread->too_deep) {
		thread->too_deep--;
		return;
	}
	if (calls->has_only_exits && record->function && !step) {
		add_lone_exit(calls, thread, record);
		return;
	}
	if (!step || (!calls->lacks_indentation && step->depth != record->depth) ||
	    (record->function && record->function != step->function)) {
		text_calls_abandon(calls, thread);
		mark_broken(calls, thread);
		thread->is_broken = record->depth > 0;
		return;
	}
	step->duration = record->duration;
	step->size = thread->steps.count - thread->open.items[--thread->open.count];
	if (thread->open.count) {
		thread->paired_on = record->is_paired ? record->cpu + 1 : 0;
		return;
	}
	if (step == thread->steps.items)
		finish_outermost(calls, thread, !step->depth);
	else
		text_calls_abandon(calls, thread);
}
