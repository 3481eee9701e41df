#include "model/pruner.h"

#include "base/clock.h"

enum {
	/* What is older and rarer than this is cold. Both tighten until half a limit is free. */
	COLD_SECONDS = 600,
	WARM_SAMPLES = 16,
	TRUNK_SHARE = 64, /* one in so many samples */
	/* Below these shares of a limit there is too little to gain. */
	FEW_STACKS_SHARE = 32,
	FEW_TASKS_SHARE = 8,
	GROWTH_SHARE = 8, /* of what was left, before it is pruned again */
	FEWEST_STACKS_TO_FORGET = 16384,
	FEWEST_TASKS_TO_FORGET = 512,
};

#define SHORTEST_INTERVAL (30 * SECOND)
#define SHORTEST_FORGETTING_INTERVAL (5 * SECOND)

/* Stacks or tasks, by id. */
struct crop {
	u64_vec weights;
	u32_vec *seconds;
	const struct catalog_stack *stacks; /* NULL for tasks */
	size_t limit;
};

static uint32_t second_of(uint64_t time)
{
	return (uint32_t)(time / SECOND) + 1;
}

static void stamp(u32_vec *seconds, uint32_t id, uint32_t second)
{
	vec_extend(seconds, (size_t)id + 1);
	seconds->items[id] = MAX(seconds->items[id], second);
}

static void note_pair(struct pruner *pruner, uint32_t task, uint32_t stack, uint64_t time)
{
	stamp(&pruner->task_seconds, task, second_of(time));
	stamp(&pruner->stack_seconds, stack, second_of(time));
}

void pruner_note(struct pruner *pruner, const struct event *event)
{
	if (event->kind == EVENT_SAMPLE)
		note_pair(pruner, event->sample.task, event->sample.stack, event->time);
	else if (event->kind == EVENT_WAKING)
		note_pair(pruner, event->waking.waker_task, event->waking.waker_stack, event->time);
	else if (event->kind == EVENT_HOLDING)
		note_pair(pruner, event->holding.task, event->holding.stack, event->time);
}

static bool has_grown(size_t count, size_t left, size_t least)
{
	return count >= least && count > left + left / GROWTH_SHARE;
}

bool pruner_is_due(const struct pruner *pruner, const struct profile *profile, bool is_patient)
{
	size_t stacks = profile->catalog.stacks.count, tasks = profile->catalog.tasks.count;
	const struct limits *limits = &pruner->limits;
	uint64_t now = profile->counts.now;

	if (profile->frozen || profile->moment || profile->compared || now < pruner->not_before)
		return false;
	if (stacks >= limits->stacks || tasks >= limits->tasks)
		return true;
	return !is_patient && now > COLD_SECONDS * SECOND &&
	       (has_grown(stacks, pruner->stacks_left, limits->stacks / FEW_STACKS_SHARE) ||
		has_grown(tasks, pruner->tasks_left, limits->tasks / FEW_TASKS_SHARE));
}

/* It costs as much as is left, so it waits until that has doubled, or room is getting short. */
static bool is_worth_forgetting(size_t count, size_t left, size_t least, size_t crowded)
{
	return count > MAX(MIN(2 * left, crowded), least);
}

bool pruner_is_due_to_forget(const struct pruner *pruner, const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	const struct limits *limits = &pruner->limits;
	bool has_rested = profile->counts.now >= pruner->not_before;

	return is_worth_forgetting(catalog->stacks.count, pruner->stacks_left,
				   FEWEST_STACKS_TO_FORGET,
				   has_rested ? limits->stacks / 4 * 3 : SIZE_MAX) ||
	       is_worth_forgetting(catalog->tasks.count, pruner->tasks_left, FEWEST_TASKS_TO_FORGET,
				   has_rested ? limits->tasks / 4 * 3 : SIZE_MAX);
}

static byte_vec keep_recent(u32_vec *seconds, size_t count, uint64_t time)
{
	byte_vec fates = { 0 };

	vec_extend(&fates, count);
	vec_extend(seconds, count);
	for (size_t id = 0; id < count; id++)
		fates.items[id] = seconds->items[id] >= second_of(time) ? FATE_KEPT : FATE_UNNEEDED;
	return fates;
}

void pruner_start_to_forget(struct pruner *pruner, struct renumbering *renumbering,
			    struct profile *profile, struct emitter *emitter, uint64_t time)
{
	const struct catalog *catalog = &profile->catalog;

	pruner->not_before = profile->counts.now + SHORTEST_FORGETTING_INTERVAL;
	renumbering_start(renumbering, profile, emitter,
			  keep_recent(&pruner->stack_seconds, catalog->stacks.count, time),
			  keep_recent(&pruner->task_seconds, catalog->tasks.count, time));
}

/* Returns how many are kept. A stack keeps its callers. */
static size_t mark_kept(byte_vec *fates, const struct crop *crop, uint32_t since,
			unsigned __int128 warm)
{
	size_t kept = 0;

	memset(fates->items, FATE_MERGED, fates->count);
	for (size_t id = fates->count; --id;) {
		if (crop->seconds->items[id] > since || crop->weights.items[id] >= warm)
			fates->items[id] = FATE_KEPT;
		if (fates->items[id] == FATE_KEPT && crop->stacks)
			fates->items[crop->stacks[id].parent] = FATE_KEPT;
		kept += fates->items[id] == FATE_KEPT;
	}
	return kept;
}

static byte_vec choose_fates(const struct crop *crop, const struct counts *counts)
{
	uint64_t average = counts->total.weight / MAX(counts->total.samples, 1);
	unsigned __int128 warm = (unsigned __int128)WARM_SAMPLES * MAX(average, 1);
	uint32_t now = second_of(counts->now), age = COLD_SECONDS;
	byte_vec fates = { 0 };

	vec_extend(&fates, crop->weights.count);
	vec_extend(crop->seconds, crop->weights.count);
	/* The sliding window is never touched. */
	while (mark_kept(&fates, crop, now - MIN(now, age), warm) > crop->limit / 2 &&
	       age / 2 > TALLY_SLOTS) {
		age /= 2;
		warm *= 4;
	}
	return fates;
}

/* Turns the weights into totals. */
static void mark_trunk(byte_vec *fates, const struct crop *stacks, uint64_t whole)
{
	for (size_t id = fates->count; --id;) {
		uint64_t total = stacks->weights.items[id];

		stacks->weights.items[stacks->stacks[id].parent] += total;
		if (total > whole / TRUNK_SHARE)
			fates->items[id] = FATE_TRUNK;
	}
}

static void start_to_merge(struct pruner *pruner, struct renumbering *renumbering,
			   struct profile *profile, struct emitter *emitter)
{
	const struct counts *counts = &profile->counts;
	struct crop stacks = { .seconds = &pruner->stack_seconds,
			       .stacks = profile->catalog.stacks.items,
			       .limit = pruner->limits.stacks };
	struct crop tasks = { .seconds = &pruner->task_seconds, .limit = pruner->limits.tasks };

	vec_extend(&stacks.weights, profile->catalog.stacks.count);
	vec_extend(&tasks.weights, profile->catalog.tasks.count);
	map_foreach(entry, &counts->total.counters[COUNTER_SAMPLE_WEIGHT]) {
		tasks.weights.items[pair_high(entry->key)] += entry->value;
		stacks.weights.items[pair_low(entry->key)] += entry->value;
	}

	byte_vec stack_fates = choose_fates(&stacks, counts),
		 task_fates = choose_fates(&tasks, counts);
	mark_trunk(&stack_fates, &stacks, counts->total.weight);
	vec_free(&stacks.weights);
	vec_free(&tasks.weights);
	renumbering_start(renumbering, profile, emitter, stack_fates, task_fates);
}

void pruner_start(struct pruner *pruner, struct renumbering *renumbering, struct profile *profile,
		  struct emitter *emitter)
{
	uint64_t now = profile->counts.now;

	/* A later free could not be taken off a stack that had been merged. */
	if (profile->counts.has_holdings)
		pruner_start_to_forget(pruner, renumbering, profile, emitter,
				       now - MIN(now, COLD_SECONDS * SECOND));
	else
		start_to_merge(pruner, renumbering, profile, emitter);
	pruner->not_before = now + SHORTEST_INTERVAL;
}

static void renumber_seconds(u32_vec *seconds, const u32_vec *new_ids)
{
	u32_vec old = *seconds;

	*seconds = (u32_vec){ 0 };
	for (size_t id = 1; id < new_ids->count; id++)
		stamp(seconds, new_ids->items[id], old.items[id]);
	vec_free(&old);
}

void pruner_end(struct pruner *pruner, struct renumbering *renumbering)
{
	renumber_seconds(&pruner->stack_seconds, &renumbering->stacks);
	renumber_seconds(&pruner->task_seconds, &renumbering->tasks);
	pruner->stacks_left = renumbering->catalog->stacks.count;
	pruner->tasks_left = renumbering->catalog->tasks.count;
	renumbering_end(renumbering);
}

void pruner_free(struct pruner *pruner)
{
	vec_free(&pruner->stack_seconds);
	vec_free(&pruner->task_seconds);
}
