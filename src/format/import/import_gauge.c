#include "format/import/import_gauge.h"

enum {
	MOST_NAME_BYTES = 512 << 20,
	MOST_PROBES = 1 << 16
};

#define TOO_MANY(things) "it has more " things " than functop can hold; see doc/limits.md"

struct amounts {
	uint64_t items[MOST_SUMS];
};

/* Those that a profile adds up and that never wrap round on purpose. */
static struct amounts amounts_in(const struct event *event)
{
	const struct path_timing *timing = &event->path_timing;
	const struct probe_hits *hits = &event->probe_hits;

	switch (event->kind) {
	case EVENT_SAMPLE:
		return (struct amounts){ { event->sample.weight, event->sample.calls,
					   MAX(event->sample.repeats + 1,
					       event->sample.repeats) } };
	case EVENT_PATH_TIMING:
		return (struct amounts){ { timing->calls, timing->total, timing->self,
					   timing->entries } };
	case EVENT_FUNCTION_CALLS:
		return (struct amounts){ { event->function_calls.calls } };
	case EVENT_PROBE_HITS:
		return (struct amounts){ { hits->calls, hits->finished, hits->total_time } };
	case EVENT_WAKING:
		return (struct amounts){ { event->waking.time, event->waking.calls } };
	case EVENT_LOSS:
		return (struct amounts){ { event->loss.count } };
	default:
		return (struct amounts){ 0 };
	}
}

static bool sums_fit(struct import_gauge *gauge, const struct event *event)
{
	struct amounts amounts = amounts_in(event);
	uint64_t *sums = gauge->sums[event->kind];

	for (size_t i = 0; i < MOST_SUMS; i++)
		if (__builtin_add_overflow(sums[i], amounts.items[i], &sums[i]))
			return false;
	return true;
}

/* NULL if there is room for the event. */
static const char *find_excess(struct import_gauge *gauge, const struct event *event)
{
	const struct limits *limits = &gauge->limits;
	uint64_t count = ++gauge->events[event->kind];

	switch (event->kind) {
	case EVENT_IMAGE:
		gauge->name_bytes += strlen(event->image.name) + strlen(event->image.path) +
				     strlen(event->image.build_id) + strlen(event->image.language);
		return count > limits->images ? TOO_MANY("images") : NULL;
	case EVENT_FUNCTION:
		gauge->name_bytes += strlen(event->function.name) + strlen(event->function.note) +
				     strlen(event->function.file);
		return count > limits->functions ? TOO_MANY("functions") : NULL;
	case EVENT_LOCATION:
		gauge->name_bytes +=
			(event->location.functions.count + event->location.lines.count) *
			sizeof(uint64_t);
		return event->location.id > limits->locations ? TOO_MANY("code addresses") : NULL;
	case EVENT_STACK:
		return count > limits->stacks ? TOO_MANY("stacks") : NULL;
	case EVENT_TASK:
		gauge->name_bytes += strlen(event->task.comm) + strlen(event->task.process_comm) +
				     strlen(event->task.cgroup) + strlen(event->task.command);
		return count > limits->tasks ? TOO_MANY("threads") : NULL;
	case EVENT_CALL_PATH:
		return count > limits->paths ? TOO_MANY("call paths") : NULL;
	case EVENT_TRIGGER:
		gauge->name_bytes +=
			strlen(event->trigger.condition) + strlen(event->trigger.reason);
		return NULL;
	case EVENT_PROBE:
		return event->probe.id > MOST_PROBES ? TOO_MANY("probes") : NULL;
	case EVENT_SAMPLE:
		/* Few files have so many samples, and the others need not pay for the map. */
		if (count > limits->pairs)
			map_insert(&gauge->pairs,
				   pair_key(event->sample.task, event->sample.stack));
		return gauge->pairs.count > limits->pairs ? TOO_MANY("stacks by thread") : NULL;
	default:
		return NULL;
	}
}

bool import_gauge_pass(void *context, const struct event *event)
{
	struct import_gauge *gauge = context;
	const char *excess = find_excess(gauge, event);

	if (gauge->name_bytes > MOST_NAME_BYTES)
		excess = TOO_MANY("bytes of names");
	if (!sums_fit(gauge, event))
		excess = SUMS_TOO_LARGE;
	if (excess)
		input_refuse(gauge->input, excess);
	return !gauge->input->is_refused && gauge->handle(gauge->context, event);
}

void import_gauge_free(struct import_gauge *gauge)
{
	map_free(&gauge->pairs);
}
