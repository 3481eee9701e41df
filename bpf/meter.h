/* What the programs cost. User space sleeps until an alarm tells it that the budget may be spent.
 */
#pragma once

#include "counting.h"

enum {
	LONGEST_SHALLOW_HIT = 200 * 1000,
	LONGEST_FRAME = 10 * 1000,
	METERED_ONE_IN = 16,
	PASSING_ONE_IN = 256,
};

/* For one in so many values of a number that keeps changing, in no short pattern. It calls no
 * helper. */
static __always_inline bool is_one_in(__u64 count, __u64 changing)
{
	return changing * 0x9e3779b97f4a7c15 <= ~0ULL / count;
}

/*
 * Whether a hook of the scheduler pays for all of PASSING_ONE_IN runs. The idle task has no run
 * time, but counts its switches. `task` must be an argument of the tracepoint, whose fields any
 * verifier lets us read.
 */
static __always_inline bool pays_for_passing(const struct task_struct *task)
{
	return is_one_in(PASSING_ONE_IN, task->se.sum_exec_runtime + task->nivcsw);
}

/* A hit that took longer than its work can explain was preempted, or its virtual CPU was. */
static __always_inline bool is_believed(__u64 spent, __u32 frames)
{
	return spent < LONGEST_SHALLOW_HIT + (__u64)frames * LONGEST_FRAME;
}

static __always_inline void spend(struct cost_meter *meter, __u64 hits, __u64 cost,
				  bool is_in_scope)
{
	__u64 alarm_at = meter->alarm_at;

	add_to(&meter->spent, cost);
	if (!is_in_scope)
		add_to(&meter->outside, cost);
	else if (hits)
		add_to(&meter->hits, hits);
	/* If the ring is full, its reader is awake. */
	if (alarm_at && meter->spent >= alarm_at && try_swap(&meter->alarm_at, alarm_at, 0))
		LOCKING(bpf_ringbuf_output(&new_stacks, &alarm_at, sizeof(alarm_at),
					   BPF_RB_FORCE_WAKEUP));
}
