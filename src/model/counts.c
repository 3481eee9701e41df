#include "model/counts.h"

#include "base/clock.h"

/* Those of the seconds, and then the total. */
#define tally_at(counts, slot) ((slot) < TALLY_SLOTS ? &(counts)->seconds[slot] : &(counts)->total)

static void tally_free(struct tally *tally)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		map_free(&tally->counters[i]);
	map_free_pointers(&tally->wakings);
	*tally = (struct tally){ 0 };
}

static void tally_count(struct tally *tally, enum counter counter, uint64_t key, uint64_t amount)
{
	map_insert(&tally->counters[counter], key)->value += amount;
}

void tally_add_waking(struct tally *tally, const struct waking *waking)
{
	struct map_entry *entry = map_insert(
		&tally->wakings, hash_mix(pair_key(waking->task, waking->stack),
					  pair_key(waking->waker_task, waking->waker_stack)));
	struct waking *sum = entry->pointer;

	if (!sum) {
		entry->pointer = xmemdup(waking, sizeof(*waking));
		return;
	}
	sum->time += waking->time;
	sum->calls += waking->calls;
}

static void tally_add(struct tally *tally, const struct event *event)
{
	uint64_t key;

	switch (event->kind) {
	case EVENT_SAMPLE:
		key = pair_key(event->sample.task, event->sample.stack);
		tally_count(tally, COUNTER_SAMPLE_WEIGHT, key, event->sample.weight);
		if (event->sample.calls)
			tally_count(tally, COUNTER_SAMPLE_CALLS, key, event->sample.calls);
		if (!tally->samples)
			tally->period = event->sample.weight / MAX(1 + event->sample.repeats, 1);
		tally->is_uneven |=
			event->sample.weight != tally->period * (1 + event->sample.repeats);
		tally->samples += 1 + event->sample.repeats;
		tally->weight += event->sample.weight;
		break;
	case EVENT_HOLDING:
		key = pair_key(event->holding.task, event->holding.stack);
		tally_count(tally, COUNTER_SAMPLE_WEIGHT, key, event->holding.bytes);
		tally_count(tally, COUNTER_SAMPLE_CALLS, key, event->holding.blocks);
		break;
	case EVENT_WAKING:
		tally_add_waking(tally, &event->waking);
		break;
	case EVENT_PATH_TIMING:
		tally_count(tally, COUNTER_PATH_CALLS, event->path_timing.path,
			    event->path_timing.flags & COUNT_IN_USER_CODE
				    ? event->path_timing.entries
				    : event->path_timing.calls);
		tally_count(tally, COUNTER_PATH_FINISHED, event->path_timing.path,
			    event->path_timing.calls);
		tally_count(tally, COUNTER_PATH_TIME, event->path_timing.path,
			    event->path_timing.total);
		break;
	case EVENT_FUNCTION_CALLS:
		key = pair_key(event->function_calls.function, event->function_calls.caller);
		tally_count(tally, COUNTER_FUNCTION_CALLS, key, event->function_calls.calls);
		break;
	case EVENT_PROBE_HITS:
		key = pair_key(event->probe_hits.probe, event->probe_hits.stack);
		tally_count(tally, COUNTER_PROBE_HITS, key, event->probe_hits.calls);
		if (event->probe_hits.sum)
			tally_count(tally, COUNTER_PROBE_SUM, key, event->probe_hits.sum);
		if (event->probe_hits.finished) {
			tally_count(tally, COUNTER_PROBE_FINISHED, key, event->probe_hits.finished);
			tally_count(tally, COUNTER_PROBE_TIME, key, event->probe_hits.total_time);
		}
		break;
	case EVENT_LOSS:
		tally->losses[event->loss.kind] += event->loss.count;
		break;
	case EVENT_TICK:
		tally->cpu.own_cpu += event->tick.own_cpu;
		tally->cpu.tracing_cpu += event->tick.tracing_cpu;
		tally->cpu.idle_cpu += event->tick.idle_cpu;
		tally->cpu.all_cpu += event->tick.all_cpu;
		tally->cpu.scope_cpu += event->tick.scope_cpu;
		tally->cpu.added_cpu += event->tick.added_cpu;
		break;
	default:
		break;
	}
}

/* A second includes its end, so that what a tick sums up falls into the second that it closes. */
static uint64_t second_of(uint64_t time)
{
	return time ? (time - 1) / SECOND : 0;
}

static void add_to_tallies(struct counts *counts, const struct event *event)
{
	uint64_t second = second_of(event->time);
	struct tally *slot = &counts->seconds[second % TALLY_SLOTS];

	if (slot->second < second) {
		const struct tally *last = &counts->seconds[(second - 1) % TALLY_SLOTS];

		tally_free(slot);
		slot->second = second;
		/* A second is much like the one before. */
		if (last->counters[COUNTER_SAMPLE_WEIGHT].count)
			map_reserve(&slot->counters[COUNTER_SAMPLE_WEIGHT],
				    last->counters[COUNTER_SAMPLE_WEIGHT].count);
	}
	if (event->kind == EVENT_SAMPLE)
		map_prefetch(&counts->total.counters[COUNTER_SAMPLE_WEIGHT],
			     pair_key(event->sample.task, event->sample.stack));
	/* What was held before the start is no growth. */
	if (slot->second == second && (event->time || event->kind != EVENT_HOLDING))
		tally_add(slot, event);
	tally_add(&counts->total, event);
}

static void keep_slow_call(struct counts *counts, uint64_t time, struct kept_call call)
{
	struct slow_call *fastest = NULL;
	const uint64_t *root = call.steps.items;
	size_t rivals = 0;

	vec_foreach(rival, &counts->slow_calls) {
		const uint64_t *other = rival->call.steps.items;

		if (other[STEP_FUNCTION] != root[STEP_FUNCTION])
			continue;
		rivals++;
		if (!fastest || other[STEP_DURATION] < fastest->call.steps.items[STEP_DURATION])
			fastest = rival;
	}
	if (rivals >= KEPT_CALLS_PER_ROOT) {
		if (fastest->call.steps.items[STEP_DURATION] >= root[STEP_DURATION])
			return;
		free((void *)fastest->call.steps.items);
		vec_erase(&counts->slow_calls, (size_t)(fastest - counts->slow_calls.items), 1);
	}
	call.steps.items = xmemdup(root, call.steps.count * sizeof(*root));
	vec_push(&counts->slow_calls, { time, call });
}

static void keep_recent_hit(struct counts *counts, const struct function_hit *hit)
{
	uint64_t serial =
		counts->recent_hits.count ? vec_last(&counts->recent_hits)->serial + 1 : 1;

	if (counts->recent_hits.count == 2 * (size_t)RECENT_HIT_COUNT)
		vec_erase(&counts->recent_hits, 0, RECENT_HIT_COUNT);
	vec_push(&counts->recent_hits, { serial, *hit });
}

void counts_add(struct counts *counts, const struct event *event)
{
	if (event->time < counts->since)
		return;
	switch (event->kind) {
	case EVENT_KEPT_CALL:
		keep_slow_call(counts, event->time, event->kept_call);
		return;
	case EVENT_FUNCTION_HIT:
		keep_recent_hit(counts, &event->function_hit);
		return;
	case EVENT_PROBED_CALL:
		probe_counts_add_call(&counts->probes, event->time, &event->probed_call);
		return;
	case EVENT_EXPLAINED_CALL:
		explained_calls_add(&counts->explained, event->time, &event->explained);
		return;
	case EVENT_HOLDING:
		counts->has_holdings = true;
		break;
	case EVENT_PROBE_HITS:
		probe_counts_add_hits(&counts->probes, &event->probe_hits);
		break;
	case EVENT_PATH_TIMING:
		vec_extend(&counts->timings, (size_t)event->path_timing.path + 1);
		timing_add(&counts->timings.items[event->path_timing.path], &event->path_timing);
		break;
	case EVENT_FUNCTION_CALLS:
		counts->function_call_flags |= event->function_calls.flags;
		break;
	case EVENT_TICK:
		counts->now = MAX(counts->now, event->time);
		break;
	default:
		break;
	}
	add_to_tallies(counts, event);
}

void counts_clear_samples(struct counts *counts)
{
	for (size_t i = 0; i <= TALLY_SLOTS; i++) {
		struct tally *tally = tally_at(counts, i);

		map_free(&tally->counters[COUNTER_SAMPLE_WEIGHT]);
		map_free(&tally->counters[COUNTER_SAMPLE_CALLS]);
		map_free_pointers(&tally->wakings);
		tally->samples = tally->weight = 0;
		tally->is_uneven = false;
	}
	counts->has_holdings = false;
}

void counts_clear_tracing(struct counts *counts, uint64_t time)
{
	for (size_t i = 0; i <= TALLY_SLOTS; i++) {
		struct tally *tally = tally_at(counts, i);

		map_free(&tally->counters[COUNTER_PATH_CALLS]);
		map_free(&tally->counters[COUNTER_PATH_FINISHED]);
		map_free(&tally->counters[COUNTER_PATH_TIME]);
		map_free(&tally->counters[COUNTER_FUNCTION_CALLS]);
		tally->losses[LOSS_TRACE_EVENTS] = tally->losses[LOSS_CALLS] = 0;
		tally->cpu.tracing_cpu = 0;
	}
	vec_foreach(timing, &counts->timings)
		vec_free(&timing->buckets);
	vec_foreach(slow, &counts->slow_calls)
		free((void *)slow->call.steps.items);
	vec_free(&counts->timings);
	vec_free(&counts->slow_calls);
	vec_free(&counts->recent_hits);
	counts->function_call_flags = 0;
	counts->tracing_since = time;
}

void counts_copy(struct counts *copy, const struct counts *counts)
{
	*copy = (struct counts){ .since = counts->since,
				 .now = counts->now,
				 .tracing_since = counts->tracing_since,
				 .function_call_flags = counts->function_call_flags,
				 .probes = probe_counts_copy(&counts->probes),
				 .has_holdings = counts->has_holdings };
	explained_calls_replay(&counts->explained, explained_calls_take, &copy->explained);
	for (size_t i = 0; i <= TALLY_SLOTS; i++) {
		*tally_at(copy, i) = *tally_at(counts, i);
		for (size_t j = 0; j < COUNTER_COUNT; j++)
			tally_at(copy, i)->counters[j] =
				map_copy(&tally_at(counts, i)->counters[j]);
		tally_at(copy, i)->wakings = (struct map){ 0 };
		map_foreach(entry, &tally_at(counts, i)->wakings)
			tally_add_waking(tally_at(copy, i), entry->pointer);
	}
	vec_extend(&copy->timings, counts->timings.count);
	for (uint32_t path = 0; path < counts->timings.count; path++) {
		struct path_timing timing = timing_as_event(&counts->timings.items[path], path);

		timing_add(&copy->timings.items[path], &timing);
	}
	vec_foreach(slow, &counts->slow_calls)
		keep_slow_call(copy, slow->time, slow->call);
	vec_append(&copy->recent_hits, counts->recent_hits.items, counts->recent_hits.count);
}

void counts_free(struct counts *counts)
{
	counts_clear_tracing(counts, 0);
	probe_counts_free(&counts->probes);
	explained_calls_free(&counts->explained);
	for (size_t i = 0; i <= TALLY_SLOTS; i++)
		tally_free(tally_at(counts, i));
	*counts = (struct counts){ 0 };
}

struct window counts_window(const struct counts *counts)
{
	struct window window = { .start = counts->now, .end = counts->now };
	uint64_t last = second_of(counts->now);

	for (uint64_t age = 0; age < WINDOW_SECONDS && age <= last; age++) {
		uint64_t second = last - age, place = WINDOW_SECONDS - 1 - age;
		uint64_t start = MAX(second * SECOND, counts->since);
		const struct tally *slot = &counts->seconds[second % TALLY_SLOTS];

		if (start >= window.start)
			break;
		window.seconds[place] = slot->second == second ? slot : NULL;
		window.durations[place] = window.start - start;
		window.start = start;
	}
	return window;
}

double window_rate(const struct window *window, enum counter counter, uint64_t key, uint64_t since)
{
	uint64_t start = MAX(window->start, since), count = 0;

	for (size_t i = 0; i < WINDOW_SECONDS; i++)
		if (window->seconds[i] && window->seconds[i]->second >= second_of(since))
			count += map_value(&window->seconds[i]->counters[counter], key);
	/* A sum may be negative. */
	return start < window->end ? (double)(int64_t)count * SECOND / (double)(window->end - start)
				   : 0;
}

uint64_t window_sum(const struct window *window, enum counter counter, uint64_t key)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < WINDOW_SECONDS; i++)
		if (window->seconds[i])
			sum += map_value(&window->seconds[i]->counters[counter], key);
	return sum;
}
