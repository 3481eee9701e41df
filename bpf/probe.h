/* What the probe program and its loader agree on. */
#pragma once

#include <linux/types.h>

enum {
	PROBE_MAX_FRAMES = 127,
	PROBE_MAX_STACKS = 65536,
	PROBE_MAX_CPUS = 4096,
	PROBE_RING_SIZE = 1 << 21,
	/* Counts are keyed by a stack's hash. Keys below this are probe ids, and count hits whose
	 * stack found no room. */
	PROBE_FIRST_STACK_KEY = 1 << 20,
};

/* An attachment's cookie has the process, or 0 for any, above the probe's id. */
#define PROBE_COOKIE(pid, probe) ((__u64)(pid) << 32 | (probe))

struct probe_settings {
	__u64 namespace_device, namespace_inode; /* of our PID namespace; 0 for the initial one */
	__u32 own_pid;
	__u8 ignored_cpus[PROBE_MAX_CPUS];
};

/* Sent once for each new stack. After that its hits are only counted. */
struct probe_stack {
	__u64 key, time;
	__u32 pid, tid, probe, frame_count;
	__u64 frames[PROBE_MAX_FRAMES]; /* the probed address, then return addresses */
};
