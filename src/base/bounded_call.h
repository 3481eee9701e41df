/*
 * Runs a system call that may never return, for a thread that must go on. Another thread makes the
 * call, and the caller waits until that has been asleep for about a second.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a call may get stuck on. Further calls for it fail at once, until that one returns. */
#define CAUSE_DEVICE(device) ((uint64_t)(device) << 1)
#define CAUSE_TASK(tid) ((uint64_t)(tid) << 1 | 1)

enum {
	MOST_BOUNDED_CALLS = 64
};

/* The first member of a larger struct, which must point to nothing of the caller's. */
struct bounded_call {
	void (*work)(void *call);
	/* Frees what it holds, if the caller has not waited for it. May be NULL. */
	void (*discard)(void *call);
	_Atomic uint64_t cause; /* `work` may change it as it goes */
	/* Asked by the caller when it is stuck. Returns whether it is left behind. May be NULL. */
	bool (*may_leave)(void *call);
};

/* Works on a copy of `size` bytes. If that fails the call is discarded, now or when it ends. */
bool bounded_call_run(struct bounded_call *call, size_t size);
bool bounded_call_is_stuck_on(uint64_t cause);
unsigned bounded_call_count_stuck(void);
