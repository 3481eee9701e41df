/* What tells the three builds of the object apart. All have the same programs and shared maps. */
#pragma once

/* The build of the programs on user functions, which may wait for a page to come back. */
#ifndef MAY_SLEEP
#define MAY_SLEEP 0
#endif

/* The build that asks no more of the kernel than Linux 5.10 has. */
#ifndef IS_LEGACY
#define IS_LEGACY 0
#endif

/* For what only saves time. In Linux 5.10 each way round makes the verifier go over all that
 * follows. */
#define SHORTCUT(condition) (!IS_LEGACY && (condition))

/* Loops count in __u64: an old verifier loses track of a narrower number that goes to the stack. */

/*
 * A function that is not static is verified once, rather than for each path that calls it. Linux
 * 5.10 lets such a function take only numbers; this marks those that take pointers.
 */
#if IS_LEGACY
#define VERIFIED_ONCE static __attribute__((noinline))
#define USER_PROBE SEC("uprobe")
#else
#define VERIFIED_ONCE __attribute__((noinline))
#define USER_PROBE SEC("uprobe.s")
#endif
