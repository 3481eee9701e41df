/* The time that probes have taken from each thread, which the times of its calls leave out. */
#pragma once

#include "kernel.h"

enum {
	GO_STACK_TOP = 8 /* in a goroutine */
};

/* A goroutine has a clock of its own, since its thread runs others while it waits. */
struct thread_clock {
	struct tenant tenant;
	__u64 stolen;
	__u64 hit_began, hit_ended, hit_address; /* of the last hit */
	__u64 trap_cost;			 /* of that one, and not in `stolen` yet */
};

GROWING_MAP(clocks, PROBE_MAX_OPEN_CALLS, __u64, struct thread_clock);

/* Returns what was stolen before this hit. Several probes at one address share a trap. */
__noinline __u64 begin_hit(__u64 thread, __u32 tenant, __u64 address, __u64 now, __u32 trap_cost)
{
	struct thread_clock *clock = find_or_add(&clocks, &thread);

	if (!clock)
		return lose_update();
	if (clock->hit_address != address || now - clock->hit_ended > trap_cost / 2)
		clock->stolen += clock->trap_cost;
	clock->tenant.id = tenant;
	clock->hit_began = now;
	clock->hit_address = address;
	clock->trap_cost = trap_cost;
	return clock->stolen;
}

__noinline int end_hit(__u64 thread, __u64 now)
{
	struct thread_clock *clock = bpf_map_lookup_elem(&clocks, &thread);

	if (clock && now > clock->hit_began) {
		clock->stolen += now - clock->hit_began;
		clock->hit_ended = now;
	}
	return 0;
}
