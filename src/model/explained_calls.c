#include "model/explained_calls.h"

struct call_sum {
	uint64_t time, calls, duration;
	size_t listed; /* of the probe's calls that are over */
	u64_vec parts;
	struct map places; /* in `parts`, plus one, by explained_part_key() */
};

static bool is_over(const struct explained_call *explained)
{
	return call_is_over(explained->call.flags);
}

static struct call_sum *sum_of(struct explained_calls *calls, uint32_t probe)
{
	struct map_entry *entry = map_insert(&calls->sums, probe);

	return entry->pointer ?: (entry->pointer = NEW(struct call_sum));
}

static void add_to_sum(struct call_sum *sum, uint64_t time, const struct explained_call *explained)
{
	sum->time = MAX(sum->time, time);
	sum->calls += explained->summed ?: 1;
	sum->duration += explained->call.duration;
	for (size_t i = 0; i < explained->parts.count; i += PART_FIELDS) {
		const uint64_t *part = explained->parts.items + i;
		struct map_entry *place = map_insert(&sum->places, explained_part_key(part));

		if (place->value) {
			sum->parts.items[place->value - 1 + PART_TIME] += part[PART_TIME];
			sum->parts.items[place->value - 1 + PART_COUNT] += part[PART_COUNT];
		} else {
			place->value = sum->parts.count + 1;
			vec_append(&sum->parts, part, PART_FIELDS);
		}
	}
}

static void free_listed(struct timed_explanation *listed)
{
	probed_call_free(&listed->explained.call);
	free((void *)listed->explained.key);
	free((void *)listed->explained.parts.items);
	free(listed);
}

static void unlist(struct explained_calls *calls, uint64_t key)
{
	struct timed_explanation *listed = map_pointer(&calls->listed, key);

	if (!listed)
		return;
	sum_of(calls, listed->explained.call.probe)->listed -= is_over(&listed->explained);
	map_remove(&calls->listed, key);
	free_listed(listed);
}

static void sum_up_fastest(struct explained_calls *calls, uint32_t probe)
{
	const struct timed_explanation *fastest = NULL;

	map_foreach(entry, &calls->listed) {
		const struct timed_explanation *listed = entry->pointer;
		const struct probed_call *call = &listed->explained.call;

		if (call->probe == probe && is_over(&listed->explained) &&
		    (!fastest || call->duration < fastest->explained.call.duration))
			fastest = listed;
	}
	if (!fastest)
		return;
	add_to_sum(sum_of(calls, probe), fastest->time, &fastest->explained);
	unlist(calls, explained_call_key(&fastest->explained));
}

void explained_calls_add(struct explained_calls *calls, uint64_t time,
			 const struct explained_call *call)
{
	struct call_sum *sum = sum_of(calls, call->call.probe);

	if (call->summed) {
		add_to_sum(sum, time, call);
		return;
	}

	struct timed_explanation listed = { time, *call };
	listed.explained.call = probed_call_copy(&call->call);
	listed.explained.key = xstrdup(call->key);
	listed.explained.parts.items =
		xmemdup(call->parts.items, call->parts.count * sizeof(uint64_t));
	unlist(calls, explained_call_key(call));
	map_insert(&calls->listed, explained_call_key(call))->pointer =
		xmemdup(&listed, sizeof(listed));
	sum->listed += is_over(call);
	if (sum->listed > LISTED_SLOW_CALLS)
		sum_up_fastest(calls, call->call.probe);
}

void explained_calls_replay(const struct explained_calls *calls, event_handler *handle,
			    void *context)
{
	map_foreach(entry, &calls->listed) {
		const struct timed_explanation *listed = entry->pointer;

		handle(context, &(struct event){ EVENT_EXPLAINED_CALL, listed->time,
						 .explained = listed->explained });
	}
	map_foreach(entry, &calls->sums) {
		const struct call_sum *sum = entry->pointer;
		struct explained_call summed = { { .probe = (uint32_t)entry->key,
						   .duration = sum->duration,
						   .comm = "",
						   .names = "",
						   .texts = "" },
						 .key = "",
						 { sum->parts.items, sum->parts.count },
						 sum->calls };

		if (sum->calls)
			handle(context, &(struct event){ EVENT_EXPLAINED_CALL, sum->time,
							 .explained = summed });
	}
}

bool explained_calls_take(void *calls, const struct event *event)
{
	explained_calls_add(calls, event->time, &event->explained);
	return true;
}

uint64_t explained_calls_unlisted(const struct explained_calls *calls, uint32_t probe)
{
	const struct call_sum *sum = map_pointer(&calls->sums, probe);

	return sum ? sum->calls : 0;
}

void explained_calls_free(struct explained_calls *calls)
{
	map_foreach(entry, &calls->listed)
		free_listed(entry->pointer);
	map_free(&calls->listed);
	map_foreach(entry, &calls->sums) {
		struct call_sum *sum = entry->pointer;

		vec_free(&sum->parts);
		map_free(&sum->places);
	}
	map_free_pointers(&calls->sums);
}
