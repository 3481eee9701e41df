/* What the programs that count events, waits and allocations agree on with their loader. */
#pragma once

#include "shared.h"

enum wait_kind {
	WAIT_ASLEEP,
	WAIT_DISK,
	WAIT_UNINTERRUPTIBLE,
	WAIT_STOPPED,
	WAIT_FOR_CPU,
	WAIT_KIND_COUNT
};

enum {
	MAX_WAITING_THREADS = 1 << 17,
	SAVED_REGISTER_WORDS = 48,
};

/* A serial of 0 switches its programs off. */
struct event_settings {
	__u32 tracepoint_serial, software_serial, wait_serials[WAIT_KIND_COUNT];
	__u32 live_set;	   /* only the perf events with this in `config2` count */
	__u32 unborn_pid;  /* a command, which does not count until its exec */
	__u64 waits_from;  /* earlier time is left out of every wait */
	__u64 found_since; /* when the waits that are being found began to count; 0 for now */
	struct cost_meter meter;
	__u64 lost;
};

/*
 * A thread that is off its CPU. Its stack's count gets the time that it was blocked in `sum`, and
 * the time from then until it ran in `total_time`.
 */
struct open_wait {
	__u64 stack, since, is_runnable;
};

static inline __u64 wait_length(const struct open_wait *wait, __u64 from, __u64 now)
{
	from = wait->since > from ? wait->since : from;
	return now > from ? now - from : 0;
}

/* A thread that was off its CPU before anyone watched. The loader walks its user stack. */
struct found_wait {
	__u64 thread; /* the key of its open wait */
	__u64 thread_pointer;
	struct new_stack_record stack;
	__u64 kernel_frames[COUNTS_KERNEL_FRAMES];
	__u64 registers[SAVED_REGISTER_WORDS]; /* struct pt_regs, if `user_size` is not 0 */
};
