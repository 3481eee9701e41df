/*
 * Follows the scope, and drops the samples of all who are outside it. These programs read no field
 * of the kernel's, so they load in a moment, and on kernels that do not describe their types.
 */
#include "filter.h"

enum {
	CLONE_THREAD = 0x10000,
	JOINS_RING_SIZE = 1 << 16,
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";

RING(joins, JOINS_RING_SIZE);

static __always_inline void mark(struct scope_settings *scope, __u64 task)
{
	add_to(&scope->most_newcomers, 1);
	if (bpf_map_update_elem(&newcomers, &task, &scope->generation, BPF_ANY))
		add_to(&scope->unfollowed, 1);
}

static __always_inline void let_current_join(struct scope_settings *scope, __u32 pid,
					     bool is_at_exec)
{
	struct join_record record = { bpf_ktime_get_ns(), pid, is_at_exec };
	__u64 task = bpf_get_current_task();

	if (is_in_scope(scope, task, pid))
		return;
	mark(scope, task);
	if (bpf_ringbuf_output(&joins, &record, sizeof(record), 0))
		add_to(&scope->unfollowed, 1);
}

/* Its arguments: the new task, and the flags of clone. It runs before the new task can. */
SEC("raw_tp/task_newtask")
int follow_birth(struct bpf_raw_tracepoint_args *context)
{
	struct scope_settings *scope = element(&scope_settings, 0);
	__u64 child = context->args[0];
	__u32 pid = scope ? current_pid(scope) : 0;

	if (!scope || !is_current_in_scope(scope, pid))
		return 0;
	let_current_join(scope, pid, false);
	if (!(context->args[1] & CLONE_THREAD && is_listed(scope, pid)))
		mark(scope, child);
	return 0;
}

/* One that was moved into the cgroup, and goes before a search finds it, has run uncounted. */
SEC("raw_tp/sched_process_exit")
int follow_exit(struct bpf_raw_tracepoint_args *context __attribute__((unused)))
{
	struct scope_settings *scope = element(&scope_settings, 0);
	__u32 pid = scope && scope->has_cgroup ? current_pid(scope) : 0;

	if (pid && is_current_in_scope(scope, pid))
		let_current_join(scope, pid, false);
	return 0;
}

SEC("raw_tp/sched_process_free")
int follow_death(struct bpf_raw_tracepoint_args *context)
{
	struct scope_settings *scope = element(&scope_settings, 0);

	if (scope && !bpf_map_delete_elem(&newcomers, &(__u64){ context->args[0] }))
		add_to(&scope->most_newcomers, -1ULL);
	return 0;
}

/* Its arguments: the task, and its new name. Every exec comes here. */
SEC("raw_tp/task_rename")
int follow_rename(struct bpf_raw_tracepoint_args *context)
{
	struct scope_settings *scope = element(&scope_settings, 0);
	__u64 ids = bpf_get_current_pid_tgid(), name[SCOPE_NAME_WORDS] = { 0 };

	/* A process goes by the name of its main thread. */
	if (!scope || context->args[0] != bpf_get_current_task() || ids >> 32 != (__u32)ids)
		return 0;

	__u32 pid = current_pid(scope);
	if (pid == scope->unborn_pid)
		scope->unborn_pid = 0;
	bpf_probe_read_kernel_str(name, sizeof(name), (const void *)context->args[1]);
	if (is_current_in_scope(scope, pid) ||
	    (pid != scope->own_pid && scope->name[0] && name[0] == scope->name[0] &&
	     name[1] == scope->name[1]))
		let_current_join(scope, pid, true);
	return 0;
}

/* The kernel takes the sample, and copies its stack, only if this returns 1. */
SEC("perf_event")
int filter_sample(void *context __attribute__((unused)))
{
	return is_sample_wanted();
}
