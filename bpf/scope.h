/*
 * Who is in the scope. User space lists the processes, but hears of a new one only when it has run
 * for a while. So the kernel marks each newcomer at its birth, by the address of its task.
 */
#pragma once

#include "maps.h"
#include "shared_scope.h"

MAP(scope_settings, ARRAY, 1, __u32, struct scope_settings, BPF_F_MMAPABLE);
MAP(newcomers, HASH, SCOPE_MAX_NEWCOMERS, __u64, __u32, 0);

static __always_inline bool is_listed(const struct scope_settings *scope, __u32 pid)
{
	return pid < SCOPE_PID_LIMIT &&
	       scope->listed[bounded(pid / 64, SCOPE_PID_LIMIT / 64)] >> pid % 64 & 1;
}

static __always_inline bool is_in_scope(const struct scope_settings *scope, __u64 task, __u32 pid)
{
	if (is_listed(scope, pid))
		return true;
	if (!scope->most_newcomers)
		return false;

	const __u32 *generation = bpf_map_lookup_elem(&newcomers, &task);
	return generation && *generation == scope->generation;
}
