/*
 * Runs just before the kernel takes a sample, and writes the thread's Python frames into the ring
 * that the sample will go to. It is an object of its own, so that sampling needs none of the large
 * maps. One build serves all kernels.
 */
#define IS_LEGACY 1
#include "filter.h"
#include "python.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* For each CPU, a slot for each sampler. The loader sets the size. */
MAP(sample_rings, PERF_EVENT_ARRAY, 0, __u32, __u32, 0);
/* It holds sample_all. A plain call would make the verifier go over all of that twice. */
MAP(next_program, PROG_ARRAY, 1, __u32, __u32, 0);

/* It cannot tell whose sample this is, so it writes for both. Returns whether to take that. */
static __always_inline bool write_frames(void *context, struct python_walk *walk, __u64 cpu)
{
	bool was_written = false, is_full = false;

	for (__u64 slot = 0; slot < PYTHON_SAMPLER_SLOTS; slot++) {
		long failure = bpf_perf_event_output(context, &sample_rings,
						     cpu * PYTHON_SAMPLER_SLOTS + slot,
						     &walk->stack, python_stack_size(walk));

		was_written |= !failure;
		is_full |= failure == -ENOSPC;
	}
	/* A full ring has counted one loss already. */
	return was_written || !is_full;
}

/* The kernel runs one such program at a time on a CPU. Returns whether to take the sample. */
SEC("perf_event")
int sample_all(void *context)
{
	struct python_match match = python_match_current();
	python_handle handle = bpf_get_smp_processor_id();
	struct python_walk *walk = match.program ? python_walk_of(handle) : NULL;

	if (!walk)
		return true;

	__u64 began = bpf_ktime_get_ns();
	python_adopt(walk, match);
	python_walk_current(handle);
	walk->stack.reading_time = (__u32)(bpf_ktime_get_ns() - began);
	return write_frames(context, walk, handle);
}

SEC("perf_event")
int sample_scope(void *context)
{
	if (!is_sample_wanted())
		return false;
	bpf_tail_call(context, &next_program, 0);
	return true;
}
