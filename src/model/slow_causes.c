#include "model/slow_causes.h"

#include "model/wait_reasons.h"

struct sorted_cause {
	struct cause_figures figures;
	part_vec parts;
};

/* The innermost function below which more than half of the running time lies, or NULL. */
static const struct function *hot_callee(const struct part_figures *parts, size_t count)
{
	const struct function *hot = NULL;
	struct map totals = { 0 }, last_parts = { 0 };
	uint64_t running = 0, least = UINT64_MAX;

	for (size_t i = 0; i < count; i++) {
		const struct stack_figures *stack = parts[i].stack;

		if (parts[i].state != THREAD_RUNNING)
			continue;
		running += parts[i].time;
		for (size_t j = 0; j < stack->count; j++) {
			uint32_t id = function_original(stack->frames[j])->id;
			struct map_entry *last = map_insert(&last_parts, id);

			if (last->value != i + 1)
				map_insert(&totals, id)->value += parts[i].time;
			last->value = i + 1;
		}
	}
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; parts[i].state == THREAD_RUNNING && j < parts[i].stack->count;
		     j++) {
			const struct function *frame = function_original(parts[i].stack->frames[j]);
			uint64_t total = map_value(&totals, frame->id);

			if (total > running / 2 && total < least && function_is_own(frame)) {
				hot = frame;
				least = total;
			}
		}
	}
	map_free(&totals);
	map_free(&last_parts);
	return hot;
}

/* As in the list of symbols, inlined code runs in the function that it is part of. */
static const struct function *place_of_running(const struct stack_figures *stack)
{
	bool is_past_place = false;

	for (size_t i = 0; i < stack->count; i++) {
		const struct function *frame = function_original(stack->frames[i]);

		is_past_place |= frame == stack->place;
		if (is_past_place && !function_is_inlined(frame))
			return frame;
	}
	return stack->place;
}

static struct cause_figures cause_of(const struct part_figures *part, const struct function *hot)
{
	struct cause_figures cause = { part->state, .place = part->stack->place };

	if (part->state == THREAD_ASLEEP || part->state == THREAD_UNINTERRUPTIBLE)
		cause.reason = part->stack->reason;
	if (part->state == THREAD_RUNNING)
		cause.place = hot && stack_figures_have(part->stack, hot)
				      ? hot
				      : place_of_running(part->stack);
	/* It is other threads that keep one from its CPU, wherever it is. */
	if (part->state == THREAD_WITHOUT_CPU || part->state == THREAD_UNATTRIBUTED)
		cause.place = NULL;
	return cause;
}

static uint64_t waker_key(const struct part_figures *part)
{
	const struct function *place = part->waker_stack->place;

	return part->waker->flags & TASK_INTERRUPT
		       ? hash_text(0, part->waker->comm)
		       : pair_key(part->is_waker_elsewhere, place ? place->id : 0);
}

static void find_main_waker(struct cause_figures *cause)
{
	const struct part_figures *end = cause->parts + cause->part_count;
	const char *main_comm = "";
	struct map times = { 0 };
	uint64_t main_key = 0;

	for (const struct part_figures *part = cause->parts; part < end; part++)
		if (part->waker)
			map_insert(&times, waker_key(part))->value += part->time;
	for (const struct part_figures *part = cause->parts; part < end; part++) {
		if (part->waker && map_value(&times, waker_key(part)) > cause->woken_time) {
			cause->woken = part;
			main_key = waker_key(part);
			main_comm = part->waker->comm;
			cause->woken_time = map_value(&times, waker_key(part));
		}
	}
	for (const struct part_figures *part = cause->woken; part && part < end; part++)
		cause->has_several_wakers |= part->waker && waker_key(part) == main_key &&
					     strcmp(part->waker->comm, main_comm) != 0;
	map_free(&times);
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(((const struct sorted_cause *)right)->figures.time,
		       ((const struct sorted_cause *)left)->figures.time);
}

void slow_causes_find(struct slow_figures *figures, struct part_builder *builder)
{
	size_t count;
	const struct part_figures *parts = part_builder_take(builder, &count);
	const struct function *hot = hot_callee(parts, count);
	VEC(struct sorted_cause) causes = { 0 };
	struct map places = { 0 };

	/* That the time is below the probed function itself says nothing. */
	hot = hot && !strcmp(hot->name,
			     builder->catalog->functions.items[figures->probe.function]->name)
		      ? NULL
		      : hot;
	for (size_t i = 0; i < count; i++) {
		struct cause_figures cause = cause_of(&parts[i], hot);
		struct map_entry *place = map_insert(&places, cause_key(&cause));

		if (!place->value || !causes.items) {
			vec_push(&causes, { .figures = cause });
			place->value = causes.count;
		}
		causes.items[place->value - 1].figures.time += parts[i].time;
		vec_push(&causes.items[place->value - 1].parts, parts[i]);
	}
	vec_sort(&causes, longest_first);

	struct cause_figures *found = arena_alloc(builder->arena, causes.count * sizeof(*found));
	for (size_t i = 0; i < causes.count; i++) {
		part_vec *own = &causes.items[i].parts;

		found[i] = causes.items[i].figures;
		found[i].parts =
			arena_copy(builder->arena, own->items, own->count * vec_item_size(own));
		found[i].part_count = own->count;
		find_main_waker(&found[i]);
		vec_free(own);
	}
	figures->causes = found;
	figures->cause_count = causes.count;
	vec_free(&causes);
	map_free(&places);
}
