/* What programs read of a task, wherever this kernel keeps it. */
#pragma once

#include "kernel.h"

static __always_inline struct task_struct *current_task(void)
{
	return IS_LEGACY ? (struct task_struct *)bpf_get_current_task()
			 : bpf_get_current_task_btf();
}

static __always_inline struct mm_struct *current_memory(void)
{
	const struct task_struct *task = current_task();

	return FIELD(task->mm);
}

/* Unlike its pid, this is never used again. */
static __always_inline __u64 process_of(const struct task_struct *task)
{
	const struct task_struct *leader = FIELD(task->group_leader);

	return mix(FIELD(leader->start_time), FIELD(task->tgid));
}

static __always_inline __u32 state_of(const struct task_struct *task)
{
	const struct task_struct___older *older = (const void *)task;

	if (bpf_core_field_exists(task->__state))
		return FIELD(task->__state);
	return (__u32)FIELD(older->state);
}

static __always_inline __u32 cpu_of(const struct task_struct *task)
{
	const struct task_struct___older *older = (const void *)task;

	if (bpf_core_field_exists(task->thread_info.cpu))
		return FIELD(task->thread_info.cpu);
	return FIELD(older->cpu);
}

static __always_inline bool has_user_stack(const struct task_struct *task)
{
	return FIELD(task->mm) && !(FIELD(task->flags) & (PF_KTHREAD | PF_IO_WORKER));
}

static __always_inline __u64 thread_pointer_of(const struct task_struct *task)
{
	return FIELD(task->thread.THREAD_POINTER);
}

/* They lie at the top of its kernel stack. */
static __always_inline const struct pt_regs *saved_user_registers(struct task_struct *task)
{
	if (!IS_LEGACY)
		return (const struct pt_regs *)bpf_task_pt_regs(task);
	return (const struct pt_regs *)((char *)PEEK(task->stack) + settings.kernel_stack_size -
					bpf_core_type_size(struct pt_regs___whole));
}

static __always_inline const struct upid *number_at(const struct pid *pid, __u32 level)
{
	return (const struct upid *)((const char *)pid + bpf_core_field_offset(pid->numbers) +
				     (__u64)level * bpf_core_type_size(struct upid));
}

/* As our PID namespace numbers the task; 0 if it is outside. */
static __always_inline __u32 number_of(const struct task_struct *task)
{
	const struct pid *pid = FIELD(task->thread_pid);
	const struct upid *number = number_at((void *)read_kernel(&pid), settings.own_level);

	return PEEK(pid->level) >= settings.own_level &&
			       (__u64)PEEK(number->ns) == settings.own_namespace
		       ? PEEK(number->nr)
		       : 0;
}

static __always_inline __u32 process_number_of(const struct task_struct *task)
{
	return settings.own_level ? number_of(FIELD(task->group_leader)) : FIELD(task->tgid);
}

/* As procfs_layout() has it. An exec chooses these addresses, and a fork keeps them. */
static __always_inline __u64 current_exec(void)
{
	const struct mm_struct *memory = current_memory();

	return FIELD(memory->start_code) + FIELD(memory->end_code) + FIELD(memory->start_stack);
}

enum {
	DEEPEST_CGROUP = 32
};

/* The kernel's helper is not open to programs that may sleep, and knows only the current task. */
__noinline int is_under_cgroup(__u64 address, __u64 id)
{
	const struct task_struct *task = (struct task_struct *)address;

	if (!bpf_core_field_exists(task->cgroups))
		return false;

	const struct css_set *set = PEEK(task->cgroups);
	const struct cgroup *cgroup = PEEK(set->dfl_cgrp);
	for (__u64 level = 0; cgroup && level < DEEPEST_CGROUP; level++) {
		const struct kernfs_node *node = PEEK(cgroup->kn);
		const struct cgroup_subsys_state *parent = PEEK(cgroup->self.parent);

		if (PEEK(node->id) == id)
			return true;
		cgroup = PEEK(parent->cgroup);
	}
	/* Of one that is nested even deeper, the scope's own list must decide. */
	return cgroup != NULL;
}
