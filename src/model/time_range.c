#include "model/time_range.h"

#include "base/clock.h"
#include "model/timing.h"

static bool lies_between(uint64_t time, uint64_t start, uint64_t end)
{
	return start < time && time < end;
}

/* A tick sums up the time since the last one, of which the range may have only a part. */
static bool apply_tick(struct time_range *range, struct event event)
{
	uint64_t previous = range->last_tick, start = MAX(previous, range->from),
		 end = MIN(event.time, range->to);
	struct tick *tick = &event.tick;

	if (event.time <= previous)
		return true;
	range->last_tick = event.time;
	if (range->has_sums && event.time - previous > 2 * SECOND &&
	    (lies_between(range->from, previous, event.time) ||
	     lies_between(range->to, previous, event.time))) {
		range->coarse_start = previous;
		range->coarse_end = event.time;
	}
	range->has_sums = false;
	if (start >= end)
		return true;

	double part = (double)(end - start) / (double)(event.time - previous);
	event.time = end;
	*tick = (struct tick){
		scale_count(tick->own_cpu, part),   scale_count(tick->tracing_cpu, part),
		scale_count(tick->idle_cpu, part),  scale_count(tick->all_cpu, part),
		scale_count(tick->scope_cpu, part), scale_count(tick->added_cpu, part)
	};
	return range->handle(range->context, &event);
}

bool time_range_apply(void *context, const struct event *event)
{
	struct time_range *range = context;

	if (event->kind == EVENT_TICK)
		return apply_tick(range, *event);
	range->has_sums |= event->kind == EVENT_SAMPLE
				   ? event->sample.repeats || event->sample.calls
				   : event_counts(event->kind);
	if (event->time > range->to ||
	    (range->from && event->time <= range->from && event_counts(event->kind)))
		return true;
	return range->handle(range->context, event);
}
