/* What the programs that explain slow calls agree on with their loader. */
#pragma once

#include "shared_events.h"

enum {
	SLOW_MAX_CALLS = 1 << 14,
	SLOW_MAX_LEVELS = 4, /* of calls that are open in one thread */
	SLOW_PARTS_AT_ONCE = 24,
	SLOW_RING_SIZE = 1 << 21,
	SLOW_FILTER_SIZE = 1 << 14,
	/* The state of a part is this, or an enum wait_kind. */
	SLOW_RUNNING = WAIT_KIND_COUNT,
};

struct slow_settings {
	__u32 part_serial, waker_serial;
	__u32 payer;	 /* the probe that is charged for what the hooks cost outside calls */
	__u32 tick_cost; /* of the timer's interrupt, in nanoseconds */
	/* By its id: whether a thread may ever have been in a call. Most are let go at once. */
	__u8 followed[SLOW_FILTER_SIZE];
};

/* The stacks are keys, and 0 where there is none. */
struct slow_part {
	__u64 stack, waker, time;
	__u32 state, count;
};

enum slow_progress {
	SLOW_OPEN,
	SLOW_UNFOLLOWED, /* open, but in a goroutine, whose thread also runs others */
	SLOW_LEFT,	 /* its thread is elsewhere, as after a throw; yet it may still return */
	SLOW_FINISHED,
};

/*
 * A call that may turn out slow. It goes into the ring when it has done so, and before that each
 * time that its parts are full.
 */
struct slow_record {
	struct tenant tenant;
	__u64 start; /* 0 while it is not in use */
	__u64 call_key;
	__u64 frame, return_address; /* on the user's stack; 0 for a span, and in the kernel */
	__u32 probe, epoch;
	__u32 progress; /* enum slow_progress */
	__u32 spills;	/* how often its parts have been sent ahead */

	/* What its thread does now. */
	__u64 since, wait_stack;
	__u64 woken_at, waker; /* all that another CPU may write */
	__u32 state, part_count;

	__u64 running; /* up to `since` */
	__u64 sampled,
		sampled_at; /* the running time that its samples stand for, and the last's time */
	__u64 ended_at;	    /* up to when its thread was followed */
	struct probe_key key;
	struct probe_call call;
	struct slow_part parts[SLOW_PARTS_AT_ONCE];
};

/* When the wait that it is in turned into one for a CPU, or `now` if it has not. */
static inline __u64 slow_runnable_since(const struct slow_record *record, __u64 now)
{
	__u64 woken_at = record->woken_at;

	if (record->state == WAIT_FOR_CPU)
		return record->since;
	return woken_at > record->since && woken_at < now ? woken_at : now;
}
