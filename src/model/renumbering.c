#include "model/renumbering.h"

static const struct catalog_stack *old_stack(const struct renumbering *renumbering, uint32_t stack)
{
	return &renumbering->old.stacks.items[stack];
}

static uint32_t copy_frame(struct renumbering *renumbering, uint32_t new_parent, uint32_t stack)
{
	const struct catalog_stack *frame = old_stack(renumbering, stack);

	return emit_stack_again(renumbering->emitter,
				(struct stack){ 0, new_parent, frame->location, frame->flags });
}

uint32_t renumber_stack(struct renumbering *renumbering, uint32_t stack)
{
	uint32_t *ids = renumbering->stacks.items;
	u32_vec *path = &renumbering->path;

	for (; stack && !ids[stack]; stack = old_stack(renumbering, stack)->parent)
		vec_push(path, stack);
	while (path->count) {
		uint32_t parent = ids[stack];

		stack = path->items[--path->count];
		ids[stack] = copy_frame(renumbering, parent, stack);
	}
	return ids[stack];
}

uint32_t renumber_task(struct renumbering *renumbering, uint32_t task)
{
	uint32_t *id = &renumbering->tasks.items[task];

	if (task && !*id)
		*id = emit_task_again(renumbering->emitter, *renumbering->old.tasks.items[task]);
	return *id;
}

static bool ends_in_marker(const struct renumbering *renumbering, uint32_t stack)
{
	const struct catalog *catalog = renumbering->catalog;
	uint32_t function = catalog->real_functions.items[old_stack(renumbering, stack)->location];

	return catalog->functions.items[function]->flags & FUNCTION_MARKER;
}

/* [other] takes the place of the frames between the trunk and the innermost, so self time holds. */
static uint32_t merge_stack(struct renumbering *renumbering, uint32_t stack)
{
	uint32_t parent = old_stack(renumbering, stack)->parent;
	/* A wait ends in a marker, and then it is the frame before that tells where it was. */
	uint32_t inner = parent && ends_in_marker(renumbering, stack) ? parent : stack;
	uint32_t caller = old_stack(renumbering, inner)->parent, trunk = caller;

	while (trunk && renumbering->stack_fates.items[trunk] != FATE_TRUNK)
		trunk = old_stack(renumbering, trunk)->parent;
	if (trunk == caller)
		return renumber_stack(renumbering, stack);

	uint32_t other = emit_gap_location(renumbering->emitter);
	uint32_t merged = renumber_stack(renumbering, trunk);
	if (old_stack(renumbering, trunk)->location != other)
		merged = emit_stack_again(renumbering->emitter,
					  (struct stack){ 0, merged, other, STACK_TRUNCATED });
	merged = copy_frame(renumbering, merged, inner);
	return inner == stack ? merged : copy_frame(renumbering, merged, stack);
}

static uint64_t renumber_sampled(struct renumbering *renumbering, uint64_t pair)
{
	uint32_t task = pair_high(pair), stack = pair_low(pair);

	task = renumbering->task_fates.items[task] == FATE_MERGED
		       ? emit_cold_task(renumbering->emitter, renumbering->old.tasks.items[task])
		       : renumber_task(renumbering, task);
	stack = renumbering->stack_fates.items[stack] == FATE_MERGED
			? merge_stack(renumbering, stack)
			: renumber_stack(renumbering, stack);
	return pair_key(task, stack);
}

static uint64_t renumber_probed(struct renumbering *renumbering, uint64_t pair)
{
	return pair_key(pair_high(pair), renumber_stack(renumbering, pair_low(pair)));
}

static void renumber_waking(struct renumbering *renumbering, struct waking *waking)
{
	uint64_t waiter = renumber_sampled(renumbering, pair_key(waking->task, waking->stack));
	uint64_t waker =
		renumber_sampled(renumbering, pair_key(waking->waker_task, waking->waker_stack));

	*waking = (struct waking){ pair_high(waiter), pair_low(waiter), pair_high(waker),
				   pair_low(waker),   waking->time,	waking->calls };
}

static void renumber_explained(struct renumbering *renumbering, struct explained_call *explained)
{
	u64_vec *parts = &renumbering->parts;

	parts->count = 0;
	vec_append(parts, explained->parts.items, explained->parts.count);
	for (uint64_t *part = parts->items; part < parts->items + parts->count;
	     part += PART_FIELDS) {
		part[PART_STACK] = renumber_stack(renumbering, (uint32_t)part[PART_STACK]);
		part[PART_WAKER_TASK] = renumber_task(renumbering, (uint32_t)part[PART_WAKER_TASK]);
		part[PART_WAKER_STACK] =
			renumber_stack(renumbering, (uint32_t)part[PART_WAKER_STACK]);
	}
	explained->parts.items = parts->items;
	explained->call.stack = renumber_stack(renumbering, explained->call.stack);
}

void renumber_event(struct renumbering *renumbering, struct event *event)
{
	if (event->kind == EVENT_SAMPLE) {
		uint64_t pair = renumber_sampled(renumbering,
						 pair_key(event->sample.task, event->sample.stack));

		event->sample.task = pair_high(pair);
		event->sample.stack = pair_low(pair);
	} else if (event->kind == EVENT_HOLDING) {
		event->holding.task = renumber_task(renumbering, event->holding.task);
		event->holding.stack = renumber_stack(renumbering, event->holding.stack);
	} else if (event->kind == EVENT_PROBE_HITS) {
		event->probe_hits.stack = renumber_stack(renumbering, event->probe_hits.stack);
	} else if (event->kind == EVENT_PROBED_CALL) {
		event->probed_call.stack = renumber_stack(renumbering, event->probed_call.stack);
	} else if (event->kind == EVENT_EXPLAINED_CALL) {
		renumber_explained(renumbering, &event->explained);
	} else if (event->kind == EVENT_WAKING) {
		renumber_waking(renumbering, &event->waking);
	}
}

/* Values that come to share a key are added up. */
static void renumber_keys(struct renumbering *renumbering, struct map *map,
			  uint64_t (*renumber)(struct renumbering *renumbering, uint64_t key))
{
	struct map old = *map;

	*map = (struct map){ 0 };
	map_foreach(entry, &old)
		map_insert(map, renumber(renumbering, entry->key))->value += entry->value;
	map_free(&old);
}

static void renumber_tally(struct renumbering *renumbering, struct tally *tally)
{
	renumber_keys(renumbering, &tally->counters[COUNTER_SAMPLE_WEIGHT], renumber_sampled);
	renumber_keys(renumbering, &tally->counters[COUNTER_SAMPLE_CALLS], renumber_sampled);
	renumber_keys(renumbering, &tally->counters[COUNTER_PROBE_HITS], renumber_probed);
	renumber_keys(renumbering, &tally->counters[COUNTER_PROBE_SUM], renumber_probed);
	renumber_keys(renumbering, &tally->counters[COUNTER_PROBE_FINISHED], renumber_probed);
	renumber_keys(renumbering, &tally->counters[COUNTER_PROBE_TIME], renumber_probed);

	struct map wakings = tally->wakings;
	tally->wakings = (struct map){ 0 };
	map_foreach(entry, &wakings) {
		renumber_waking(renumbering, entry->pointer);
		tally_add_waking(tally, entry->pointer);
	}
	map_free_pointers(&wakings);
}

/* So that nothing keeps the stacks and threads that have given all their memory back. */
static void drop_empty_holdings(struct tally *tally)
{
	struct map *bytes = &tally->counters[COUNTER_SAMPLE_WEIGHT],
		   *blocks = &tally->counters[COUNTER_SAMPLE_CALLS], all = map_copy(bytes);

	map_foreach(entry, &all) {
		if (entry->value || map_value(blocks, entry->key))
			continue;
		map_remove(bytes, entry->key);
		map_remove(blocks, entry->key);
	}
	map_free(&all);
}

struct slow_renumbering {
	struct renumbering *renumbering;
	struct explained_calls calls;
};

static bool take_renumbered(void *context, const struct event *original)
{
	struct slow_renumbering *slow = context;
	struct event event = *original;

	renumber_event(slow->renumbering, &event);
	return explained_calls_take(&slow->calls, &event);
}

void renumbering_start(struct renumbering *renumbering, struct profile *profile,
		       struct emitter *emitter, byte_vec stack_fates, byte_vec task_fates)
{
	struct counts *counts = &profile->counts;

	*renumbering = (struct renumbering){ emitter, &profile->catalog,
					     catalog_start_generation(&profile->catalog),
					     stack_fates, .task_fates = task_fates };
	emitter_start_generation(emitter);
	vec_extend(&renumbering->stacks, renumbering->old.stacks.count);
	vec_extend(&renumbering->tasks, renumbering->old.tasks.count);
	/* These first, since views rely on their order: for a task's latest name, and for speed. */
	for (uint32_t task = 1; task < task_fates.count; task++)
		if (task_fates.items[task] >= FATE_KEPT)
			renumber_task(renumbering, task);
	for (uint32_t stack = 1; stack < stack_fates.count; stack++)
		if (stack_fates.items[stack] >= FATE_KEPT)
			renumber_stack(renumbering, stack);

	if (counts->has_holdings)
		drop_empty_holdings(&counts->total);
	renumber_tally(renumbering, &counts->total);
	for (size_t slot = 0; slot < TALLY_SLOTS; slot++)
		renumber_tally(renumbering, &counts->seconds[slot]);
	/* Probes' stacks are never merged, so no two of these pointers meet. */
	renumber_keys(renumbering, &counts->probes.totals, renumber_probed);
	vec_foreach(latest, &counts->probes.latest)
		latest->call.stack = renumber_stack(renumbering, latest->call.stack);

	struct slow_renumbering slow = { .renumbering = renumbering };
	explained_calls_replay(&counts->explained, take_renumbered, &slow);
	explained_calls_free(&counts->explained);
	counts->explained = slow.calls;
}

void renumbering_end(struct renumbering *renumbering)
{
	generation_free(&renumbering->old);
	vec_free(&renumbering->stack_fates);
	vec_free(&renumbering->task_fates);
	vec_free(&renumbering->stacks);
	vec_free(&renumbering->tasks);
	vec_free(&renumbering->path);
	vec_free(&renumbering->parts);
}
