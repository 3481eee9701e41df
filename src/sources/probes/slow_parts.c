#include "sources/probes/slow_parts.h"

static uint64_t later_by(uint64_t time, uint64_t other)
{
	return time - MIN(other, time);
}

static uint64_t followed_until(const struct slow_record *record, uint64_t now)
{
	return record->progress == SLOW_OPEN ? now : record->ended_at;
}

uint64_t slow_record_duration(const struct slow_record *record, uint64_t now)
{
	if (record->progress == SLOW_FINISHED)
		return record->call.duration;
	return later_by(record->progress == SLOW_LEFT ? record->ended_at : now, record->start);
}

/* Takes up to `excess` from the parts in a state, or in any if that is -1. Returns what is left. */
static uint64_t trim(slow_part_vec *parts, int state, uint64_t excess)
{
	for (size_t i = parts->count; i--;) {
		struct slow_part *part = &parts->items[i];
		uint64_t taken =
			state < 0 || part->state == (uint32_t)state ? MIN(part->time, excess) : 0;

		part->time -= taken;
		excess -= taken;
	}
	return excess;
}

static void add_open_wait(slow_part_vec *parts, const struct slow_record *record, uint64_t end)
{
	uint64_t runnable_since = slow_runnable_since(record, end);

	vec_push(parts, { record->wait_stack, runnable_since < end ? record->waker : 0,
			  later_by(runnable_since, record->since), record->state, 1 });
	vec_push(parts, { record->wait_stack, 0, later_by(end, runnable_since), WAIT_FOR_CPU, 1 });
}

/* Samples that were lost on the way keep their share, which nothing then stands for. */
static void share_out(slow_part_vec *parts, uint64_t running, uint64_t sampled)
{
	uint64_t weight = 0, given = 0;

	vec_foreach(part, parts) {
		if (part->state != SLOW_RUNNING)
			continue;
		weight += part->time;
		part->time = (uint64_t)((unsigned __int128)running * MIN(weight, sampled) /
					MAX(sampled, 1)) -
			     given;
		given += part->time;
	}
	if (!sampled)
		vec_push(parts, { .time = running, SLOW_RUNNING });
}

void slow_parts_complete(slow_part_vec *parts, const struct slow_record *record, uint64_t now)
{
	uint64_t end = followed_until(record, now), duration = slow_record_duration(record, now);
	uint64_t running = record->running, waiting = 0, sum = 0;

	vec_append(parts, record->parts, MIN(record->part_count, SLOW_PARTS_AT_ONCE));
	if (record->state == SLOW_RUNNING)
		running += later_by(end, record->since);
	else if (record->state < WAIT_KIND_COUNT)
		add_open_wait(parts, record, end);
	/* It may have been preempted in the probe of its exit. */
	trim(parts, WAIT_FOR_CPU, later_by(record->since, end));
	vec_foreach(part, parts)
		waiting += part->state == SLOW_RUNNING ? 0 : part->time;

	/* The duration leaves out the time of probes, which was spent running. */
	uint64_t excess = later_by(running + waiting, duration);
	trim(parts, WAIT_FOR_CPU, later_by(excess, running));
	share_out(parts, later_by(running, excess), record->sampled);
	vec_foreach(part, parts)
		sum += part->time;
	trim(parts, -1, later_by(sum, duration));
	vec_push(parts, { .time = later_by(duration, sum), SLOW_UNATTRIBUTED });
}
