/*
 * Probes on a function's entries and exits. A call is known by the place of its return address on
 * the stack, so nothing is rewritten, and one that is left by a throw or a longjmp just stays open.
 */
#pragma once

#include "clock.h"
#include "counting.h"

enum {
	GO_STACK_TOP = 8, /* in a goroutine */
	TIMED_ONE_IN = 16,
	LONGEST_BELIEVED_HIT = 200 * 1000,
};

struct open_call {
	__u64 start, stolen, thread, trap_cost;
	__u64 return_address, stack, call_serial;
};

MAP(probes, ARRAY, PROBE_MAX_PROBES, __u32, struct probe_state, BPF_F_MMAPABLE);
MAP(sites, ARRAY, PROBE_MAX_SITES, __u32, struct probe_site, BPF_F_MMAPABLE);
MAP(call_rings, ARRAY, PROBE_MAX_CALL_RINGS, __u32, struct probe_call_ring, BPF_F_MMAPABLE);
MAP(open_calls, LRU_HASH, PROBE_MAX_OPEN_CALLS, __u64, struct open_call, 0);
/* Hits that have been counted, and will be met again. */
MAP(claims, LRU_HASH, 4096, __u64, __u64, 0);

struct visit {
	struct hit hit;
	struct probe_site *site;
	struct probe_state *probe;
	__u64 frame, return_address;
};

static __always_inline __u64 register_at(__u64 registers, __u8 offset)
{
	return offset == PROBE_NO_REGISTER ? 0 : read_kernel((void *)(registers + offset));
}

/* `registers` is the address of a struct pt_regs. Returns whether there is a value. */
__noinline int read_operand(__u64 registers, const struct probe_operand *operand, __u64 *result)
{
	if (!operand || !result || !operand->size)
		return 0;

	__u64 value = register_at(registers, operand->base) +
		      register_at(registers, operand->index) * operand->scale +
		      (__u64)operand->offset;
	if (operand->is_in_memory) {
		if ((__s64)value < 0)
			value = read_kernel((void *)value);
		else if (!read_user(&value, value))
			return 0;
	}

	__u32 unused_bits = (64U - 8U * operand->size) % 64;
	value <<= unused_bits;
	*result = operand->is_signed ? (__u64)((__s64)value >> unused_bits) : value >> unused_bits;
	return 1;
}

static __always_inline bool passes_condition(const struct visit *visit, __u64 registers)
{
	const struct probe_operand *tested = &visit->site->tested;
	__u64 value = 0, limit = visit->probe->limit;

	if (!tested->size)
		return true;
	if (!read_operand(registers, tested, &value))
		return false;

	bool is_less = tested->is_signed ? (__s64)value < (__s64)limit : value < limit;
	return visit->probe->relations & (value == limit ? RELATION_EQUAL
					  : is_less	 ? RELATION_LESS
							 : RELATION_GREATER);
}

static __always_inline __u8 read_text(char *text, __u64 address, bool may_sleep)
{
	long size = (__s64)address < 0
			    ? bpf_probe_read_kernel_str(text, PROBE_TEXT_SIZE, (void *)address)
			    : bpf_probe_read_user_str(text, PROBE_TEXT_SIZE, (void *)address);

	/* A literal that the program has not touched yet is not in memory. */
	if (size < 0 && may_sleep && !bpf_copy_from_user(text, 1, (void *)address)) {
		bpf_copy_from_user(text, 1, (void *)(address + PROBE_TEXT_SIZE - 1));
		size = bpf_probe_read_user_str(text, PROBE_TEXT_SIZE, (void *)address);
	}
	return size > 0 ? (__u8)size : 0;
}

struct argument_reader {
	const struct probe_site *site;
	struct probe_call *call;
	__u64 registers;
};

static __always_inline long keep_argument(__u64 index, struct argument_reader *reader,
					  bool may_sleep)
{
	if (index >= PROBE_MAX_ARGUMENTS)
		return 1;

	const struct probe_operand *operand = &reader->site->arguments[index];
	struct probe_call *call = reader->call;
	__u64 value = 0;
	if (!read_operand(reader->registers, operand, &value))
		return 0;
	call->known |= 1U << index;
	call->arguments[index] = value;
	call->text_sizes[index] = operand->text && value >> PAGE_SHIFT
					  ? read_text(call->texts[index], value,
						      may_sleep && operand->text == TEXT_FOR_SURE)
					  : 0;
	return 0;
}

static long keep_user_argument(__u64 index, struct argument_reader *reader)
{
	return keep_argument(index, reader, true);
}

static long keep_kernel_argument(__u64 index, struct argument_reader *reader)
{
	return keep_argument(index, reader, false);
}

/* NULL if someone else is writing it. */
static __always_inline struct probe_call *lock_call(struct probe_call_ring *ring, __u64 serial)
{
	struct probe_call *call = &ring->calls[serial % PROBE_KEPT_CALLS];
	__u64 even = call->sequence & ~1ULL;

	return __sync_val_compare_and_swap(&call->sequence, even, even + 1) == even ? call : NULL;
}

static __always_inline void unlock_call(struct probe_call *call)
{
	__sync_fetch_and_add(&call->sequence, 1);
}

/* Returns the call's serial, or 0. */
static __always_inline __u64 keep_call(const struct visit *visit, __u64 registers,
				       bool is_in_kernel)
{
	struct probe_call_ring *ring = element(&call_rings, visit->probe->call_ring - 1);
	__u64 serial = ring ? __sync_fetch_and_add(&ring->serial, 1) + 1 : 0;
	struct argument_reader reader = { visit->site, ring ? lock_call(ring, serial) : NULL,
					  registers };
	struct probe_call *call = reader.call;

	if (!call)
		return 0;
	call->serial = serial;
	call->stack = visit->hit.key;
	call->time = bpf_ktime_get_ns();
	call->pid = visit->hit.pid;
	call->tid = visit->hit.tid;
	call->site = visit->hit.site_index;
	call->probe_serial = visit->hit.probe_serial;
	call->ending = call->known = 0;
	bpf_get_current_comm(call->comm, sizeof(call->comm));
	bpf_loop(PROBE_MAX_ARGUMENTS, is_in_kernel ? keep_kernel_argument : keep_user_argument,
		 &reader, 0);
	unlock_call(call);
	return serial;
}

static __always_inline __u64 call_key(const struct visit *visit)
{
	return mix(mix(visit->hit.process, visit->frame),
		   (__u64)visit->probe->serial << 32 | visit->probe->epoch);
}

static __always_inline bool is_within(const struct probe_span spans[2], __u64 site, __u64 address)
{
	return address - site - (__u64)spans[0].start < spans[0].size ||
	       address - site - (__u64)spans[1].start < spans[1].size;
}

/* One entry of a probe may hand a call on to another, such as f to f.part.0. */
static __always_inline bool was_counted(const struct visit *visit, __u64 ip)
{
	const struct probe_site *site = visit->site;
	__u64 key = call_key(visit), return_address = visit->return_address;
	bool is_repeat = is_within(site->wrappers, ip, return_address - 1);

	if (site->roles & ROLE_MAY_BE_PASSED_TO) {
		const __u64 *passed = bpf_map_lookup_elem(&claims, &key);

		is_repeat |= passed && *passed == return_address;
		bpf_map_delete_elem(&claims, &key);
	}
	if (site->roles & ROLE_MAY_PASS_ON)
		set_or_lose(&claims, &key, &return_address);
	return is_repeat;
}

__noinline int open_call(__u64 key, __u64 return_address, __u64 stack, __u64 call_serial)
{
	__u64 thread = bpf_get_current_pid_tgid();
	const struct thread_clock *clock = bpf_map_lookup_elem(&clocks, &thread);

	if (!clock)
		return 0;

	struct open_call open = { clock->hit_began, clock->stolen, thread,     clock->trap_cost,
				  return_address,   stack,	   call_serial };
	return set_or_lose(&open_calls, &key, &open);
}

/* Of a call that has moved between threads, only its own trap is known. */
__noinline __u64 overhead_since(__u64 thread, __u64 stolen, __u64 trap_cost)
{
	const struct thread_clock *clock =
		thread == bpf_get_current_pid_tgid() ? bpf_map_lookup_elem(&clocks, &thread) : NULL;

	return clock && clock->stolen >= stolen ? clock->stolen - stolen : trap_cost;
}

static __always_inline void enter(struct visit *visit, struct pt_regs *context, __u64 registers,
				  bool is_in_kernel)
{
	const struct probe_site *site = visit->site;

	if (!passes_condition(visit, registers)) {
		/* An earlier call in this frame may never have returned. */
		if (visit->probe->is_timed)
			bpf_map_delete_elem(&open_calls, &(__u64){ call_key(visit) });
		return;
	}

	struct walk *walk = is_in_kernel ? walk_from_kernel(true)
					 : walk_from_entry(context, site, visit->return_address);
	struct stack_count *count = count_of_stack(&visit->hit, walk, context, is_in_kernel, 0);
	if (!count)
		return;

	__u64 value = 0;
	if (site->sum.size && read_operand(registers, &site->sum, &value))
		__sync_fetch_and_add(&count->sum, value);
	if (site->hist.size && read_operand(registers, &site->hist, &value) &&
	    add_to_bucket(visit->hit.key, BUCKET_ARGUMENT,
			  value_bucket(value, site->hist.is_signed, 0)))
		__sync_fetch_and_add(&count->unbucketed, 1);
	__sync_fetch_and_add(&count->hits, 1);

	__u64 serial = visit->probe->call_ring ? keep_call(visit, registers, is_in_kernel) : 0;
	if (visit->probe->is_timed)
		open_call(call_key(visit), visit->return_address, visit->hit.key, serial);
}

static __always_inline bool jumps_to_own_code(const struct probe_site *site, __u64 registers,
					      __u64 ip)
{
	__u64 target = 0;

	return read_operand(registers, &site->jump_target, &target) &&
	       is_within(site->own_code, ip, target);
}

__noinline int close_call(__u64 key, __u64 return_address, __u32 site_index, __u64 registers,
			  __u64 now)
{
	const struct probe_site *site = element(&sites, site_index);
	struct probe_state *probe = site ? element(&probes, site->probe) : NULL;
	const struct open_call *found = bpf_map_lookup_elem(&open_calls, &key);

	if (!probe || !found || found->return_address != return_address)
		return 0;

	__u64 stack = found->stack, call_serial = found->call_serial, result = 0;
	__u64 overhead = overhead_since(found->thread, found->stolen, found->trap_cost);
	__u64 duration = now > found->start + overhead ? now - found->start - overhead : 0;
	struct stack_count *count = bpf_map_lookup_elem(&counts, &stack);
	bpf_map_delete_elem(&open_calls, &key);
	if (!count)
		return 0;
	if (read_operand(registers, &site->result, &result) &&
	    add_to_bucket(stack, BUCKET_RESULT,
			  value_bucket(result, site->result.is_signed, COUNTS_EXACT_BELOW)))
		__sync_fetch_and_add(&count->unbucketed, 1);
	__sync_fetch_and_add(&count->overhead, overhead);
	count_duration(count, stack, duration);
	if (site->roles & ROLE_JUMP_OUT)
		probe->jumped_out++;

	struct probe_call_ring *ring = element(&call_rings, probe->call_ring - 1);
	struct probe_call *call = ring ? lock_call(ring, call_serial) : NULL;
	if (!call)
		return 0;
	if (call->serial == call_serial) {
		call->duration = duration;
		call->result = result;
		call->ending = site->roles & (ROLE_RETURN | ROLE_JUMP_OUT);
	}
	unlock_call(call);
	return 0;
}

/* While a probe has both kinds of attachment, the newer one runs first and claims the hit. */
static __always_inline bool is_claimed(const struct visit *visit, bool is_for_one_process)
{
	__u64 key = mix(mix(visit->probe->serial, visit->probe->epoch),
			PROBE_COOKIE(visit->hit.tid, visit->hit.site_index));

	if (!is_for_one_process)
		return !bpf_map_delete_elem(&claims, &key);
	/* A hit that cannot be claimed is left to the other. */
	return !set_or_lose(&claims, &key, &key);
}

/* Returns whether the hit is one to count. `*started` is set for those whose cost is measured. */
static __always_inline bool admit(struct visit *visit, struct pt_regs *context, __u64 *started)
{
	__u64 cookie = bpf_get_attach_cookie(context);
	__u32 wanted = cookie >> 32;

	visit->hit.site_index = (__u32)cookie;
	visit->site = element(&sites, visit->hit.site_index);
	if (!visit->site)
		return false;
	visit->probe = element(&probes, visit->site->probe);
	if (!visit->probe)
		return false;
	if (__sync_fetch_and_add(&visit->site->hits, 1) % TIMED_ONE_IN == 0 && started)
		*started = bpf_ktime_get_ns();
	visit->hit.probe_serial = visit->probe->serial;

	enum standing standing =
		meet_thread(&visit->hit, bpf_get_current_task_btf(), bpf_get_smp_processor_id());
	if (standing == OUTSIDER)
		visit->probe->outsider_hits++;
	/* The kernel may filter by address space, which a vfork child shares. */
	return standing == COUNTED && visit->probe->is_enabled &&
	       (!wanted || wanted == visit->hit.pid) &&
	       !(visit->probe->is_narrowing && is_claimed(visit, wanted));
}

static __always_inline bool arrive(struct visit *visit, struct pt_regs *context, __u64 *started)
{
	if (!admit(visit, context, started))
		return false;
	if (settings.has_clocks) {
		*started = bpf_ktime_get_ns();
		begin_hit(bpf_get_current_pid_tgid(), IP_OF(context), *started,
			  visit->site->trap_cost);
	}
	return true;
}

static __always_inline void charge(const struct visit *visit, __u64 started)
{
	__u64 now = started ? bpf_ktime_get_ns() : 0, spent = now - started;

	if (started && settings.has_clocks)
		end_hit(bpf_get_current_pid_tgid(), now);
	/* A longer one was preempted. */
	if (spent && spent < LONGEST_BELIEVED_HIT)
		__sync_fetch_and_add(&visit->probe->busy_time,
				     settings.has_clocks ? spent : spent * TIMED_ONE_IN);
}

static __always_inline __u64 address_of(struct pt_regs *context)
{
	return read_kernel(&context);
}

SEC("uprobe.s")
int probe_user(struct pt_regs *context)
{
	struct visit visit = { 0 };
	__u64 started = 0, registers = address_of(context), ip = IP_OF(context);

	if (!arrive(&visit, context, &started))
		return 0;

	__u32 roles = visit.site->roles;
	__u64 sp = SP_OF(context) + visit.site->frame_size, stack_top = 0;
	read_return_address(&visit.return_address, context, sp);
	visit.frame = sp;
	/* Go moves its stacks, but a frame keeps its distance from the top. */
	if (roles & ROLE_GO && read_user(&stack_top, GOROUTINE_OF(context) + GO_STACK_TOP))
		visit.frame = mix(GOROUTINE_OF(context), stack_top - sp);
	if (roles & ROLE_ENTRY && !was_counted(&visit, ip))
		enter(&visit, context, registers, false);
	if (roles & ROLE_ENDS_LOOP)
		bpf_map_delete_elem(&claims, &(__u64){ call_key(&visit) });
	if (roles & ROLE_RETURN ||
	    (roles & ROLE_JUMP_OUT && !jumps_to_own_code(visit.site, registers, ip)))
		close_call(call_key(&visit), visit.return_address, visit.hit.site_index, registers,
			   started);
	charge(&visit, started);
	return 0;
}

/* The kernel's own return probes are safe: it has no exceptions, and its stacks stay put. */
SEC("kprobe")
int probe_kernel(struct pt_regs *context)
{
	struct visit visit = { 0 };
	__u64 started = 0, registers = address_of(context);

	if (!arrive(&visit, context, &started))
		return 0;
	if (visit.site->roles & ROLE_ENTRY) {
		visit.frame = SP_OF(context);
		enter(&visit, context, registers, true);
	} else {
		visit.frame = SP_OF(context) - ENTRY_CFA_OFFSET;
		close_call(call_key(&visit), visit.return_address, visit.hit.site_index, registers,
			   started);
	}
	charge(&visit, started);
	return 0;
}
