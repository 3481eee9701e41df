/* The part of the counts that belongs to slow calls. */
#pragma once

#include "base/map.h"
#include "model/probe_totals.h"

enum {
	/* Of one probe, besides those that are still running. The fastest beyond are only summed.
	 */
	LISTED_SLOW_CALLS = 1000
};

struct timed_explanation {
	uint64_t time;
	struct explained_call explained; /* owns its numbers and strings */
};

/* A zeroed one is empty. */
struct explained_calls {
	struct map listed; /* struct timed_explanation, by explained_call_key() */
	struct map sums;   /* by probe */
};

void explained_calls_add(struct explained_calls *calls, uint64_t time,
			 const struct explained_call *call);
/* Hands over each listed call, and one more for each probe's sum of the rest. */
void explained_calls_replay(const struct explained_calls *calls, event_handler *handle,
			    void *context);
/* An event_handler for what that hands over, whose context is another struct explained_calls. */
bool explained_calls_take(void *calls, const struct event *event);
uint64_t explained_calls_unlisted(const struct explained_calls *calls, uint32_t probe);
void explained_calls_free(struct explained_calls *calls);

static inline uint64_t explained_call_key(const struct explained_call *explained)
{
	return hash_mix(explained->call.probe, explained->call.serial);
}

/* What tells a part from others: all but its time and its count. */
static inline uint64_t explained_part_key(const uint64_t part[PART_FIELDS])
{
	uint64_t key = 0;

	for (size_t field = 0; field < PART_TIME; field++)
		key = hash_mix(key, part[field]);
	return key;
}
