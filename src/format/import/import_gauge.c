#include "format/import/import_gauge.h"

enum {
	MOST_NAME_BYTES = 512 << 20,
	MOST_PROBES = 1 << 16
};

#define TOO_MANY(things) "it has more " things " than functop can hold; see doc/limits.md"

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
		gauge->name_bytes += strlen(event->function.name) + strlen(event->function.note);
		return count > limits->functions ? TOO_MANY("functions") : NULL;
	case EVENT_LOCATION:
		gauge->name_bytes += event->location.functions.count * sizeof(uint64_t);
		return event->location.id > limits->locations ? TOO_MANY("code addresses") : NULL;
	case EVENT_STACK:
		return count > limits->stacks ? TOO_MANY("stacks") : NULL;
	case EVENT_TASK:
		gauge->name_bytes += strlen(event->task.comm) + strlen(event->task.process_comm) +
				     strlen(event->task.cgroup);
		return count > limits->tasks ? TOO_MANY("threads") : NULL;
	case EVENT_CALL_PATH:
		return count > limits->paths ? TOO_MANY("call paths") : NULL;
	case EVENT_PROBE:
		return event->probe.id > MOST_PROBES ? TOO_MANY("probes") : NULL;
	case EVENT_SAMPLE:
		if (__builtin_add_overflow(gauge->weight, event->sample.weight, &gauge->weight))
			return TOO_MANY("counted events");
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
	if (excess)
		input_refuse(gauge->input, excess);
	return !gauge->input->is_refused && gauge->handle(gauge->context, event);
}

void import_gauge_free(struct import_gauge *gauge)
{
	map_free(&gauge->pairs);
}
