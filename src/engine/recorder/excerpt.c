#include "engine/recorder/excerpt.h"

#include "format/recording/recording.h"
#include "model/replay.h"

struct cutter {
	struct excerpt *excerpt;
	struct replay_shift shift;
	struct tally held; /* at its start */
	bool is_past_last_tick;
};

static void put(struct cutter *cutter, struct event event)
{
	replay_shifted(&cutter->shift, &event);
}

static bool put_definition(void *context, const struct event *original)
{
	struct cutter *cutter = context;
	const struct excerpt *excerpt = cutter->excerpt;
	struct event event = *original;

	if (event.kind == EVENT_SESSION)
		event.session.started = excerpt->started;
	if (event.kind == EVENT_PROBE) {
		event.probe.unexplained = 0;
		vec_foreach(calls, excerpt->unexplained)
			if (calls->probe == event.probe.id && calls->time > excerpt->from &&
			    calls->time <= excerpt->to)
				event.probe.unexplained += calls->count;
	}
	put(cutter, event);
	return true;
}

/* A call is dated by its start, and belongs to the time in which it was still running. */
static uint64_t end_of(const struct event *event)
{
	if (event->kind == EVENT_KEPT_CALL)
		return event->time + event->kept_call.steps.items[STEP_DURATION];
	return event->time + (event->kind == EVENT_PROBED_CALL ? event->probed_call.duration : 0);
}

static bool take_back_holding(void *context, const struct event *event)
{
	struct cutter *cutter = context;

	if (event->kind == EVENT_HOLDING && event->time > cutter->excerpt->from) {
		uint64_t key = pair_key(event->holding.task, event->holding.stack);

		map_insert(&cutter->held.counters[COUNTER_SAMPLE_WEIGHT], key)->value -=
			event->holding.bytes;
		map_insert(&cutter->held.counters[COUNTER_SAMPLE_CALLS], key)->value -=
			event->holding.blocks;
	}
	return true;
}

/* What was held at the start is what is held now, less all changes since. */
static void put_old_holdings(struct cutter *cutter)
{
	const struct tally *present = &cutter->excerpt->profile->counts.total;
	struct map *bytes = &cutter->held.counters[COUNTER_SAMPLE_WEIGHT],
		   *blocks = &cutter->held.counters[COUNTER_SAMPLE_CALLS];

	*bytes = map_copy(&present->counters[COUNTER_SAMPLE_WEIGHT]);
	*blocks = map_copy(&present->counters[COUNTER_SAMPLE_CALLS]);
	history_read(cutter->excerpt->history, take_back_holding, cutter);
	replay_holdings(&cutter->held, 0, replay_shifted, &cutter->shift);
	map_free(bytes);
	map_free(blocks);
}

/* What the sources say as they flush is dated a moment after the tick that it comes before. */
static bool is_too_late(const struct cutter *cutter, const struct event *event)
{
	if (cutter->is_past_last_tick && event->kind == EVENT_STATUS)
		return true;
	return event->time > cutter->excerpt->to &&
	       (cutter->is_past_last_tick || event->kind == EVENT_SAMPLE);
}

static bool put_count(void *context, const struct event *original)
{
	struct cutter *cutter = context;
	struct excerpt *excerpt = cutter->excerpt;
	struct event event = *original;

	if (is_too_late(cutter, &event) ||
	    (event.kind == EVENT_STATUS ? event.status.source == SOURCE_SYMBOLS
					: end_of(&event) <= excerpt->from))
		return true;
	if (event.kind == EVENT_LOSS && loss_is_of_records(event.loss.kind))
		excerpt->lost += event.loss.count;
	cutter->is_past_last_tick |= event.kind == EVENT_TICK && event.time >= excerpt->to;
	event.time = MIN(event.time, excerpt->to);
	put(cutter, event);
	return true;
}

/* Older lines too, since they may say why names or stacks are missing. */
static void put_log(struct cutter *cutter)
{
	const struct excerpt *excerpt = cutter->excerpt;

	vec_foreach(line, &excerpt->profile->log)
		if (line->time > excerpt->from || line->level != MESSAGE_DEBUG)
			put(cutter, (struct event){ EVENT_MESSAGE, MIN(line->time, excerpt->to),
						    .message = { line->level, line->text } });
	if (excerpt->remark)
		put(cutter, (struct event){ EVENT_MESSAGE, excerpt->to,
					    .message = { MESSAGE_PROBLEM, excerpt->remark } });
}

byte_vec excerpt_encode(struct excerpt *excerpt)
{
	struct recording_writer *writer = recording_start_in_memory();
	struct cutter cutter = { excerpt, .shift = { excerpt->from, recording_take, writer } };

	replay_definitions(excerpt->profile, put_definition, &cutter);
	put(&cutter, (struct event){ EVENT_TRIGGER, .trigger = excerpt->trigger });
	history_read(excerpt->history, put_count, &cutter);
	/* After the statuses, since the first that tells of holdings clears them. */
	if (excerpt->profile->counts.has_holdings)
		put_old_holdings(&cutter);
	put_log(&cutter);
	return recording_finish_in_memory(writer);
}
