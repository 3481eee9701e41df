/*
 * Counts the hits of a uprobe by stack.
 *
 * A stack is walked once to hash it, and again only if it is new. So there is no scratch buffer
 * for a preempting hit to overwrite, and no stack-id map, whose buckets collide.
 */
#include "probe.h"

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define LARGEST_FRAME (8 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct probe_settings);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PROBE_MAX_STACKS);
	__type(key, __u64);
	__type(value, __u64);
} counts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PROBE_RING_SIZE);
} new_stacks SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0xd6e8feb86659fd93;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

/* Hashes the stack, and also stores it unless `stack` is NULL. */
static __always_inline __u64 walk(const struct pt_regs *registers, __u64 hash,
				  struct probe_stack *stack)
{
	struct {
		__u64 next, return_address;
	} frame = { registers->rbp, 0 };
	__u64 below = registers->rsp;

	/* On entry the function has no frame yet: its caller is only on top of the stack. */
	bpf_probe_read_user(&frame.return_address, sizeof(frame.return_address), (void *)below);
	hash = mix(hash, registers->rip);
	if (stack)
		stack->frames[0] = registers->rip;

	for (__u32 depth = 1; depth < PROBE_MAX_FRAMES; depth++) {
		__u64 address = frame.next;

		hash = mix(hash, frame.return_address);
		if (stack) {
			stack->frames[depth] = frame.return_address;
			stack->frame_count = depth + 1;
		}
		if (address - below - 1 > LARGEST_FRAME ||
		    bpf_probe_read_user(&frame, sizeof(frame), (void *)address))
			break;
		below = address;
	}
	return hash;
}

static __always_inline __u64 *add_stack(const struct pt_regs *registers, __u64 key, __u64 task,
					__u32 probe)
{
	struct probe_stack *stack = bpf_ringbuf_reserve(&new_stacks, sizeof(*stack), 0);
	__u64 zero = 0;

	if (!stack)
		return NULL;
	bpf_map_update_elem(&counts, &key, &zero, BPF_NOEXIST);

	__u64 *count = bpf_map_lookup_elem(&counts, &key);
	if (!count) {
		bpf_ringbuf_discard(stack, 0);
		return NULL;
	}
	stack->key = key;
	stack->time = bpf_ktime_get_ns();
	stack->pid = task >> 32;
	stack->tid = (__u32)task;
	stack->probe = probe;
	walk(registers, 0, stack);
	bpf_ringbuf_submit(stack, 0);
	return count;
}

/* The process id above the thread id, as our namespace numbers them; 0 outside it. */
static __always_inline __u64 current_task(const struct probe_settings *own)
{
	struct bpf_pidns_info ids = { 0 };

	if (!own->namespace_inode)
		return bpf_get_current_pid_tgid();
	bpf_get_ns_current_pid_tgid(own->namespace_device, own->namespace_inode, &ids, sizeof(ids));
	return (__u64)ids.tgid << 32 | ids.pid;
}

SEC("uprobe")
int count_hit(struct pt_regs *registers)
{
	__u32 first = 0, cpu = bpf_get_smp_processor_id();
	const struct probe_settings *own = bpf_map_lookup_elem(&settings, &first);

	if (!own || (cpu < PROBE_MAX_CPUS && own->ignored_cpus[cpu]))
		return 0;

	__u64 cookie = bpf_get_attach_cookie(registers), task = current_task(own);
	__u32 wanted = cookie >> 32, pid = task >> 32, probe = (__u32)cookie;

	/* The kernel filters by address space, which a vfork child shares. It has its own
	 * attachment. */
	if (pid == own->own_pid || (wanted && pid && pid != wanted))
		return 0;

	__u64 key = walk(registers, mix(0, PROBE_COOKIE(pid, probe)), NULL) | PROBE_FIRST_STACK_KEY;
	__u64 *count = bpf_map_lookup_elem(&counts, &key);
	if (!count)
		count = add_stack(registers, key, task, probe);
	if (!count) {
		key = probe;
		count = bpf_map_lookup_elem(&counts, &key);
	}
	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}
