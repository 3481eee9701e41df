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
	MAX_WAKINGS = 1 << 17,
	WAIT_FILTER_SIZE = 1 << 14,
	MAX_HELD_BLOCKS = 1 << 19,
	SAVED_REGISTER_WORDS = 48,
};

/* A serial of 0 switches its programs off. */
struct event_settings {
	__u32 tracepoint_serial, software_serial, wait_serials[WAIT_KIND_COUNT], waker_serial;
	__u32 live_set;	   /* only the perf events with this in `config2` count */
	__u32 unborn_pid;  /* a command, which does not count until its exec */
	__u64 waits_from;  /* earlier time is left out of every wait */
	__u64 found_since; /* when the waits that are being found began to count; 0 for now */
	struct cost_meter meter;
	__u64 lost, lost_wakings;
};

/*
 * A thread that is off its CPU. Its stack's count gets the time that it was blocked in `sum`, and
 * the time from then until it ran in `total_time`.
 */
struct open_wait {
	__u64 stack, since;
	__u32 is_runnable;
	__u16 kind;	 /* enum wait_kind */
	__u16 was_found; /* so it may have been woken before anyone watched */
	__u64 run_time;	 /* the thread's, when the wait began */
};

/* The keys of the stack of a wait, and of the stack that ended it. */
struct waking_key {
	__u64 stack, waker;
};

struct waking_count {
	__u64 calls, time;
	__u64 kind; /* enum wait_kind */
};

static inline __u64 wait_length(const struct open_wait *wait, __u64 from, __u64 now)
{
	from = wait->since > from ? wait->since : from;
	return now > from ? now - from : 0;
}

/* What the stack of an allocation has, in place of a struct stack_count, while frees are watched.
 */
struct held_count {
	__u64 blocks, bytes;
	__u64 freed_blocks, freed_bytes;
	__u64 last_watch,
		watches;  /* the epochs of the probes on frees in which it has got blocks */
	__u64 late_frees; /* of blocks from an earlier one */
};

_Static_assert(sizeof(struct held_count) <= sizeof(struct stack_count), "it takes its place");

struct held_block {
	__u64 stack, size, address;
	__u32 watch, pid;
};

/* Which of a site's arguments is what, in an allocator. */
enum allocator_argument {
	ALLOCATOR_SIZE,
	ALLOCATOR_COUNT,
	ALLOCATOR_OLD_BLOCK,
	ALLOCATOR_RESULT_PLACE,
	ALLOCATOR_ARGUMENT_COUNT
};

/* A thread that was off its CPU before anyone watched. The loader walks its user stack. */
struct found_wait {
	__u64 thread; /* the key of its open wait */
	__u64 thread_pointer;
	struct new_stack_record stack;
	__u64 kernel_frames[COUNTS_KERNEL_FRAMES];
	__u64 registers[SAVED_REGISTER_WORDS]; /* struct pt_regs, if `user_size` is not 0 */
};
