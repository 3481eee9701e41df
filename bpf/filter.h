/* Whether the current task is in the scope, by nothing but helpers. */
#pragma once

#include "scope.h"

MAP(scope_cgroup, CGROUP_ARRAY, 1, __u32, __u32, 0);

/* 0 if the current task is in another PID namespace, unless ours is the initial one. */
static __always_inline __u32 current_pid(const struct scope_settings *scope)
{
	struct bpf_pidns_info ids = { 0 };

	if (!scope->namespace_inode)
		return bpf_get_current_pid_tgid() >> 32;
	bpf_get_ns_current_pid_tgid(scope->namespace_device, scope->namespace_inode, &ids,
				    sizeof(ids));
	return ids.tgid;
}

static __always_inline bool is_current_in_scope(const struct scope_settings *scope, __u32 pid)
{
	if (pid == scope->own_pid)
		return false;
	return scope->has_cgroup ? bpf_current_task_under_cgroup(&scope_cgroup, 0) == 1
				 : is_in_scope(scope, bpf_get_current_task(), pid);
}

static __always_inline bool is_sample_wanted(void)
{
	const struct scope_settings *scope = element(&scope_settings, 0);
	__u32 pid = scope ? current_pid(scope) : 0;

	return scope && !(pid && pid == scope->unborn_pid) && is_current_in_scope(scope, pid);
}
