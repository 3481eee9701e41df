/* The program that the loader runs on itself, to learn what only the kernel knows. */
#pragma once

#include "mappings.h"

enum {
	SMALLEST_KERNEL_STACK = 1 << 14,
	LARGEST_KERNEL_STACK = 1 << 17,
	/* From the loader's variable down to its system call. */
	MOST_STACK_USED = 1 << 14,
};

/* The right size is the one at which we find the loader's own stack pointer. */
static __always_inline bool measure_kernel_stack(__u64 on_user_stack)
{
	for (__u64 size = SMALLEST_KERNEL_STACK; size <= LARGEST_KERNEL_STACK; size *= 2) {
		settings.kernel_stack_size = size;
		if (on_user_stack - read_kernel(&SP_OF(saved_user_registers(current_task()))) <
		    MOST_STACK_USED)
			return true;
	}
	return false;
}

/* Its arguments: an address at which a file is mapped; or else 0, and an address on the stack. */
SEC("raw_tp")
int identify(struct bpf_raw_tracepoint_args *context)
{
	struct mapping mapping = { 0 };

	if (context->args[0]) {
		long failure = find_mapping(&mapping, context->args[0]);

		settings.identified_file = mapping.file;
		return (int)-failure;
	}

	const struct task_struct *task = current_task();
	const struct pid *pid = PEEK(task->thread_pid);
	settings.own_level = PEEK(pid->level);

	const struct upid *number = number_at(pid, settings.own_level);
	settings.own_namespace = (__u64)PEEK(number->ns);
	return !IS_LEGACY || measure_kernel_stack(context->args[1]) ? 0 : EFAULT;
}
