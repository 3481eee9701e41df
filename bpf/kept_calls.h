/* The latest calls of a probe, each with its arguments. */
#pragma once

#include "readings.h"

MAP(call_rings, ARRAY, PROBE_MAX_CALL_RINGS, __u32, struct probe_call_ring, BPF_F_MMAPABLE);

VERIFIED_ONCE int keep_argument(struct probe_call *call, __u32 site_index, __u64 registers,
				__u64 index)
{
	const struct probe_site *site = element(&sites, site_index);
	__u64 value = 0;

	if (!call || !site)
		return 0;
	index = bounded(index, PROBE_MAX_ARGUMENTS);

	const struct probe_operand *operand = &site->arguments[index];
	if (!read_operand(registers, operand, &value))
		return 0;
	call->known |= 1U << index;
	call->arguments[index] = value;
	call->text_sizes[index] =
		operand->text && value >> PAGE_SHIFT
			? (__u8)read_text(call->texts[index], PROBE_TEXT_SIZE, value, !MAY_SLEEP,
					  operand->text == TEXT_FOR_SURE)
			: 0;
	return 0;
}

static __always_inline void describe_call(struct probe_call *call, const struct visit *visit,
					  __u64 registers)
{
	call->stack = visit->hit.key;
	call->time = visit->started;
	call->pid = visit->hit.pid;
	call->tid = visit->hit.tid;
	call->site = visit->hit.site_index;
	call->probe_serial = visit->hit.probe_serial;
	call->ending = call->known = 0;
	bpf_get_current_comm(call->comm, sizeof(call->comm));
	for (__u64 i = 0; i < PROBE_MAX_ARGUMENTS; i++)
		keep_argument(call, visit->hit.site_index, registers, i);
}

/* NULL if someone else is writing it. */
static __always_inline struct probe_call *lock_call(struct probe_call_ring *ring, __u64 serial)
{
	struct probe_call *call = &ring->calls[serial % PROBE_KEPT_CALLS];
	__u64 even = call->sequence & ~1ULL;

	return try_swap(&call->sequence, even, even + 1) ? call : NULL;
}

static __always_inline void unlock_call(struct probe_call *call)
{
	hand_back(&call->sequence, call->sequence + 1);
}

/* Returns the call's serial, or 0. `described` is NULL unless its arguments have been read. */
static __always_inline __u64 keep_call(const struct visit *visit, __u64 registers,
				       const struct probe_call *described)
{
	enum {
		OWN_PART = __builtin_offsetof(struct probe_call, stack)
	};
	struct probe_call_ring *ring = element(&call_rings, visit->probe->call_ring - 1);
	__u64 serial = ring ? take_number(&ring->serial) : 0;
	struct probe_call *call = ring && serial ? lock_call(ring, serial) : NULL;

	if (!call)
		return 0;
	call->serial = serial;
	if (described)
		bpf_probe_read_kernel(&call->stack, sizeof(*call) - OWN_PART, &described->stack);
	else
		describe_call(call, visit, registers);
	unlock_call(call);
	return serial;
}

/* `ending` is the role of the exit that it took. */
__noinline int end_kept_call(__u32 ring_index, __u64 serial, __u32 ending, __u64 duration,
			     __u64 result)
{
	struct probe_call_ring *ring = element(&call_rings, ring_index);

	/* Locking the place of a newer call would keep that one from writing its own end. */
	if (!ring || ring->calls[serial % PROBE_KEPT_CALLS].serial != serial)
		return 0;

	struct probe_call *call = lock_call(ring, serial);
	if (!call)
		return 0;
	if (call->serial == serial) {
		call->duration = duration;
		call->result = result;
		call->ending = ending;
	}
	unlock_call(call);
	return 0;
}
