/*
 * Runs just before the kernel takes a sample, and writes the thread's Python frames into the ring
 * that the sample will go to. It is an object of its own, so that sampling needs none of the large
 * maps. One build serves all kernels.
 */
#define IS_LEGACY 1
#include "filter.h"
#include "python.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

MAP(sample_rings, PERF_EVENT_ARRAY, 0, __u32, __u32, 0);

/* The kernel runs one such program at a time on a CPU. Returns whether to take the sample. */
static __always_inline int send_frames(void *context)
{
	const struct python_program *program = current_python_program();
	python_handle handle = bpf_get_smp_processor_id();
	struct python_walk *walk = program ? python_walk_of(handle) : NULL;

	if (!walk)
		return true;

	__u64 began = bpf_ktime_get_ns();
	walk->program = *program;
	python_walk_current(handle);
	walk->stack.reading_time = (__u32)(bpf_ktime_get_ns() - began);
	/* A full ring has counted one loss already. */
	return bpf_perf_event_output(context, &sample_rings, BPF_F_CURRENT_CPU, &walk->stack,
				     python_stack_size(walk)) != -ENOSPC;
}

SEC("perf_event")
int sample_all(void *context)
{
	return send_frames(context);
}

SEC("perf_event")
int sample_scope(void *context)
{
	return is_sample_wanted() && send_frames(context);
}
