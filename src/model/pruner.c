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
};

#define SHORTEST_INTERVAL (30 * SECOND)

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

void pruner_note(struct pruner *pruner, const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE;

	if (!is_sample && event->kind != EVENT_WAKING)
		return;
	stamp(&pruner->stack_seconds, is_sample ? event->sample.stack : event->waking.waker_stack,
	      second_of(event->time));
	stamp(&pruner->task_seconds, is_sample ? event->sample.task : event->waking.waker_task,
	      second_of(event->time));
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

	/* A later free could not be taken off a stack that had been merged. */
	if (profile->frozen || profile->moment || profile->counts.has_holdings ||
	    now < pruner->not_before)
		return false;
	if (stacks >= limits->stacks || tasks >= limits->tasks)
		return true;
	return !is_patient && now > COLD_SECONDS * SECOND &&
	       (has_grown(stacks, pruner->stacks_left, limits->stacks / FEW_STACKS_SHARE) ||
		has_grown(tasks, pruner->tasks_left, limits->tasks / FEW_TASKS_SHARE));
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

void pruner_start(struct pruner *pruner, struct renumbering *renumbering, struct profile *profile,
		  struct emitter *emitter)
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
	pruner->not_before = counts->now + SHORTEST_INTERVAL;
	renumbering_start(renumbering, profile, emitter, stack_fates, task_fates);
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
