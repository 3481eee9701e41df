#include "model/replay.h"

#include "model/emitter.h"

/* Nothing but stacks refers to locations. Most of a long session's are in none any more. */
static void replay_stacks(const struct catalog *catalog, const struct emitter *out)
{
	uint32_t *new_ids = xcalloc(catalog->locations.count, sizeof(*new_ids)), last_id = 0;

	for (uint32_t id = 1; id < catalog->stacks.count; id++) {
		const struct catalog_stack *stack = &catalog->stacks.items[id];
		struct location location = catalog->locations.items[stack->location];

		if (!new_ids[stack->location]) {
			location.id = new_ids[stack->location] = ++last_id;
			emit(out, (struct event){ EVENT_LOCATION, .location = location });
		}
		emit(out, (struct event){ EVENT_STACK,
					  .stack = { id, stack->parent, new_ids[stack->location],
						     stack->flags } });
	}
	free(new_ids);
}

static void replay_catalog(const struct catalog *catalog, const struct emitter *out)
{
	for (uint32_t id = 1; id < catalog->images.count; id++)
		emit(out, (struct event){ EVENT_IMAGE, .image = *catalog->images.items[id] });
	for (uint32_t id = 1; id < catalog->functions.count; id++)
		emit(out,
		     (struct event){ EVENT_FUNCTION, .function = *catalog->functions.items[id] });
	for (uint32_t id = 1; id < catalog->tasks.count; id++)
		emit(out, (struct event){ EVENT_TASK, .task = *catalog->tasks.items[id] });
	replay_stacks(catalog, out);
	for (uint32_t id = 1; id < catalog->paths.count; id++) {
		const struct catalog_path *path = &catalog->paths.items[id];

		emit(out, (struct event){ EVENT_CALL_PATH,
					  .call_path = { id, path->parent, path->function->id } });
	}
}

void replay_definitions(const struct profile *profile, event_handler *handle, void *context)
{
	const struct emitter out = { .handle = handle, .context = context };

	emit(&out, (struct event){ EVENT_SESSION, .session = profile->session });
	if (*profile->trigger.condition)
		emit(&out, (struct event){ EVENT_TRIGGER, .trigger = profile->trigger });
	replay_catalog(&profile->catalog, &out);
	for (size_t id = 1; id < profile->probes.count; id++)
		emit(&out, (struct event){ EVENT_PROBE, profile->probes.items[id].since,
					   .probe = profile->probes.items[id].probe });
}

/* Only the number of all samples is known. It is shared out by weight, with at least one each. */
static void replay_samples(const struct tally *tally, uint64_t time, const struct emitter *out)
{
	const struct map *weights = &tally->counters[COUNTER_SAMPLE_WEIGHT];
	uint64_t left = tally->samples, rivals = weights->count;

	map_foreach(entry, weights) {
		uint64_t fair = (uint64_t)((unsigned __int128)entry->value * tally->samples /
					   MAX(tally->weight, 1));
		uint64_t count = --rivals ? MAX(MIN(fair, left - rivals), 1) : left;

		left -= count;
		emit(out,
		     (struct event){
			     EVENT_SAMPLE, time,
			     .sample = { .task = pair_high(entry->key),
					 .stack = pair_low(entry->key),
					 .weight = entry->value,
					 .repeats = count - 1,
					 .calls = map_value(&tally->counters[COUNTER_SAMPLE_CALLS],
							    entry->key) } });
	}
}

void replay_holdings(const struct tally *tally, uint64_t time, event_handler *handle, void *context)
{
	map_foreach(entry, &tally->counters[COUNTER_SAMPLE_WEIGHT]) {
		struct holding holding = {
			pair_high(entry->key), pair_low(entry->key), entry->value,
			map_value(&tally->counters[COUNTER_SAMPLE_CALLS], entry->key)
		};

		if (holding.bytes || holding.blocks)
			handle(context, &(struct event){ EVENT_HOLDING, time, .holding = holding });
	}
}

static void replay_tracing(const struct counts *counts, uint64_t time, const struct emitter *out)
{
	for (uint32_t path = 1; path < counts->timings.count; path++)
		if (counts->timings.items[path].calls || counts->timings.items[path].entries)
			emit(out, (struct event){ EVENT_PATH_TIMING, time,
						  .path_timing = timing_as_event(
							  &counts->timings.items[path], path) });
	vec_foreach(slow, &counts->slow_calls)
		emit(out, (struct event){ EVENT_KEPT_CALL, slow->time, .kept_call = slow->call });
	map_foreach(entry, &counts->total.counters[COUNTER_FUNCTION_CALLS])
		emit(out, (struct event){ EVENT_FUNCTION_CALLS, time,
					  .function_calls = {
						  pair_high(entry->key), pair_low(entry->key),
						  counts->function_call_flags, entry->value } });
	vec_foreach(recent, &counts->recent_hits)
		emit(out, (struct event){ EVENT_FUNCTION_HIT, time, .function_hit = recent->hit });
}

void replay_counts(const struct counts *counts, uint64_t time, event_handler *handle, void *context)
{
	const struct emitter out = { .handle = handle, .context = context };

	if (counts->has_holdings)
		replay_holdings(&counts->total, time, handle, context);
	else
		replay_samples(&counts->total, time, &out);
	map_foreach(entry, &counts->total.wakings)
		emit(&out, (struct event){ EVENT_WAKING, time,
					   .waking = *(const struct waking *)entry->pointer });
	replay_tracing(counts, time, &out);
	probe_counts_replay(&counts->probes, time, handle, context);
	explained_calls_replay(&counts->explained, handle, context);
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		emit_loss(&out, time, kind, counts->total.losses[kind]);
	if (counts->now)
		emit(&out, (struct event){ EVENT_TICK, counts->now, .tick = counts->total.cpu });
}

static uint64_t shifted(uint64_t time, uint64_t start)
{
	return !time ? 0 : time > start ? time - start : 1;
}

bool replay_shifted(void *context, const struct event *original)
{
	const struct replay_shift *shift = context;
	struct event event = *original;

	if (event.kind == EVENT_SESSION && event.session.started)
		event.session.started += shift->start;
	if (event.kind == EVENT_TRIGGER) {
		event.trigger.time = shifted(event.trigger.time, shift->start);
		event.trigger.trouble_from = shifted(event.trigger.trouble_from, shift->start);
		event.trigger.trouble_to = shifted(event.trigger.trouble_to, shift->start);
	}
	event.time = shifted(event.time, shift->start);
	return shift->handle(shift->context, &event);
}
