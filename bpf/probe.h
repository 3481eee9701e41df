/*
 * Probes on a function's entries and exits. A call is known by the place of its return address on
 * the stack, so nothing is rewritten, and one that is left by a throw or a longjmp just stays open.
 */
#pragma once

#include "clock.h"
#include "meter.h"

struct claim {
	struct tenant tenant;
	__u64 return_address;
};

struct open_call {
	struct tenant tenant;
	__u64 start, stolen, thread, trap_cost;
	__u64 return_address, stack, call_serial;
};

MAP(probes, ARRAY, PROBE_MAX_PROBES, __u32, struct probe_state, BPF_F_MMAPABLE);
MAP(sites, ARRAY, PROBE_MAX_SITES, __u32, struct probe_site, BPF_F_MMAPABLE);
MAP(call_rings, ARRAY, PROBE_MAX_CALL_RINGS, __u32, struct probe_call_ring, BPF_F_MMAPABLE);
GROWING_MAP(open_calls, PROBE_MAX_OPEN_CALLS, __u64, struct open_call);
/* Hits that have been counted, and will be met again. */
GROWING_MAP(claims, PROBE_MAX_CLAIMS, __u64, struct claim);

struct visit {
	struct hit hit;
	struct probe_site *site;
	struct probe_state *probe;
	__u64 frame, return_address;
	__u64 thread;	 /* whose clock it is on */
	__u64 stack_top; /* in Go, which moves its stacks; else 0 */
	__u64 started;
};

/* An exit, as close_call() takes it. */
struct ending {
	__u64 key, return_address, thread, now;
};

static __always_inline struct tenant tenant_of(const struct visit *visit)
{
	return (struct tenant){ visit->hit.pid, visit->probe->epoch };
}

static __always_inline __u64 register_at(__u64 registers, __u8 offset)
{
	return offset == PROBE_NO_REGISTER ? 0 : read_kernel((void *)(registers + offset));
}

/* `registers` is the address of a struct pt_regs. Returns whether there is a value. */
VERIFIED_ONCE int read_operand(__u64 registers, const struct probe_operand *operand, __u64 *result)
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

/* Passes on whether something that the counts rest on could be read. */
static __always_inline bool was_read(const struct visit *visit, bool is_read)
{
	if (!is_read)
		visit->probe->unread_values++;
	return is_read;
}

/* Returns whether the site has this operand, and it could be read. */
static __always_inline bool read_needed(const struct visit *visit, __u64 registers,
					const struct probe_operand *operand, __u64 *result)
{
	return operand->size && was_read(visit, read_operand(registers, operand, result));
}

static __always_inline bool passes_condition(const struct visit *visit, __u64 registers)
{
	const struct probe_operand *tested = &visit->site->tested;
	__u64 value = 0, limit = visit->probe->limit;

	if (!tested->size)
		return true;
	if (!read_needed(visit, registers, tested, &value))
		return false;

	bool is_less = tested->is_signed ? (__s64)value < (__s64)limit : value < limit;
	return visit->probe->relations & (value == limit ? RELATION_EQUAL
					  : is_less	 ? RELATION_LESS
							 : RELATION_GREATER);
}

static __always_inline __u8 read_text(char *text, __u64 address, bool is_sure)
{
	long size = (__s64)address < 0
			    ? bpf_probe_read_kernel_str(text, PROBE_TEXT_SIZE, (void *)address)
			    : bpf_probe_read_user_str(text, PROBE_TEXT_SIZE, (void *)address);

	/* A literal that the program has not touched yet is not in memory. */
	if (size < 0 && MAY_SLEEP && is_sure && !bpf_copy_from_user(text, 1, (void *)address)) {
		bpf_copy_from_user(text, 1, (void *)(address + PROBE_TEXT_SIZE - 1));
		size = bpf_probe_read_user_str(text, PROBE_TEXT_SIZE, (void *)address);
	}
	return size > 0 ? (__u8)size : 0;
}

__noinline int keep_argument(__u32 ring_index, __u64 serial, __u32 site_index, __u64 registers,
			     __u64 index)
{
	struct probe_call_ring *ring = element(&call_rings, ring_index);
	const struct probe_site *site = element(&sites, site_index);
	__u64 value = 0;

	if (!ring || !site)
		return 0;
	index = bounded(index, PROBE_MAX_ARGUMENTS);

	const struct probe_operand *operand = &site->arguments[index];
	struct probe_call *call = &ring->calls[serial % PROBE_KEPT_CALLS];
	if (!read_operand(registers, operand, &value))
		return 0;
	call->known |= 1U << index;
	call->arguments[index] = value;
	call->text_sizes[index] =
		operand->text && value >> PAGE_SHIFT
			? read_text(call->texts[index], value, operand->text == TEXT_FOR_SURE)
			: 0;
	return 0;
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

/* Returns the call's serial, or 0. */
static __always_inline __u64 keep_call(const struct visit *visit, __u64 registers)
{
	__u32 ring_index = visit->probe->call_ring - 1;
	struct probe_call_ring *ring = element(&call_rings, ring_index);
	__u64 serial = ring ? take_number(&ring->serial) : 0;
	struct probe_call *call = ring && serial ? lock_call(ring, serial) : NULL;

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
	for (__u64 i = 0; i < PROBE_MAX_ARGUMENTS; i++)
		keep_argument(ring_index, serial, visit->hit.site_index, registers, i);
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
		const struct claim *passed = bpf_map_lookup_elem(&claims, &key);

		is_repeat |= passed && passed->return_address == return_address;
		delete_entry(&claims, &key);
	}
	/* Without a claim it could count twice, and a count that is marked may only be too low. */
	if (site->roles & ROLE_MAY_PASS_ON)
		is_repeat |= !set_or_lose(&claims, &key,
					  &(struct claim){ tenant_of(visit), return_address });
	return is_repeat;
}

static __always_inline void lose_open_call(const struct visit *visit, int failure)
{
	if (failure == -E2BIG)
		visit->probe->untimed_calls++;
	else
		lose_update();
}

static __noinline void open_call(const struct visit *visit, __u64 call_serial)
{
	const struct thread_clock *clock = bpf_map_lookup_elem(&clocks, &visit->thread);
	struct open_call open = { tenant_of(visit),
				  visit->started,
				  clock ? clock->stolen : 0,
				  visit->thread,
				  visit->site->trap_cost,
				  visit->return_address,
				  visit->hit.key,
				  call_serial };

	int failure = try_set(&open_calls, &(__u64){ call_key(visit) }, &open, BPF_ANY);
	if (failure)
		lose_open_call(visit, failure);
}

/* Of a call that has moved between threads, only its own trap is known. */
static __always_inline __u64 overhead_of(const struct open_call *call, __u64 thread)
{
	const struct thread_clock *clock =
		call->thread == thread ? bpf_map_lookup_elem(&clocks, &thread) : NULL;

	return clock && clock->stolen >= call->stolen ? clock->stolen - call->stolen
						      : call->trap_cost;
}

static __always_inline void add_to_sum(const struct visit *visit, struct stack_count *count,
				       __u64 value)
{
	__u64 magnitude = visit->site->sum.is_signed && (__s64)value < 0 ? -value : value;

	add_to(&count->sum, value);
	/* The measure of the sum must not wrap round itself. */
	if (magnitude >= PROBE_SUM_UNIT && visit->probe->summed_units < 1ULL << 62)
		add_to(&visit->probe->summed_units, magnitude / PROBE_SUM_UNIT + 1);
}

static __always_inline void enter(struct visit *visit, struct pt_regs *context, __u64 registers,
				  bool is_in_kernel)
{
	const struct probe_site *site = visit->site;

	if (!passes_condition(visit, registers)) {
		/* An earlier call in this frame may never have returned. */
		if (visit->probe->is_timed)
			delete_entry(&open_calls, &(__u64){ call_key(visit) });
		return;
	}

	struct walk *walk = is_in_kernel ? walk_from_kernel(true)
					 : walk_from_entry(context, site, visit->return_address);
	struct stack_count *count = count_of_stack(&visit->hit, walk, context, is_in_kernel, 0);
	if (!count)
		return;

	__u64 value = 0;
	if (read_needed(visit, registers, &site->sum, &value))
		add_to_sum(visit, count, value);
	if (read_needed(visit, registers, &site->hist, &value) &&
	    add_to_bucket(visit->hit.key, BUCKET_ARGUMENT,
			  value_bucket(value, site->hist.is_signed, 0)))
		add_to(&count->unbucketed, 1);
	add_to(&count->hits, 1);

	__u64 serial = visit->probe->call_ring ? keep_call(visit, registers) : 0;
	if (visit->probe->is_timed)
		open_call(visit, serial);
}

/* If its target cannot be read the call stays open, as a `switch` would leave it. */
static __always_inline bool jumps_out(const struct visit *visit, __u64 registers, __u64 ip)
{
	const struct probe_site *site = visit->site;
	__u64 target = 0;

	return !site->jump_target.size ||
	       (read_needed(visit, registers, &site->jump_target, &target) &&
		!is_within(site->own_code, ip, target));
}

VERIFIED_ONCE int close_call(const struct ending *ending, __u32 site_index, __u64 registers)
{
	const struct probe_site *site = ending ? element(&sites, site_index) : NULL;
	struct probe_state *probe = site ? element(&probes, site->probe) : NULL;
	/* Linux 6.1 takes no key from memory that an argument points to. */
	__u64 key = probe ? ending->key : 0;
	const struct open_call *found = probe ? bpf_map_lookup_elem(&open_calls, &key) : NULL;

	if (!found || found->return_address != ending->return_address)
		return 0;

	__u64 stack = found->stack, call_serial = found->call_serial, result = 0;
	__u64 elapsed = ending->now > found->start ? ending->now - found->start : 1;
	__u64 overhead = overhead_of(found, ending->thread);
	/* The traps' cost is an estimate, and every call takes some time. */
	__u64 duration = elapsed > overhead ? elapsed - overhead : 1;
	struct stack_count *count = bpf_map_lookup_elem(&counts, &stack);
	delete_entry(&open_calls, &key);
	if (!count)
		return 0;
	if (read_operand(registers, &site->result, &result) &&
	    add_to_bucket(stack, BUCKET_RESULT,
			  value_bucket(result, site->result.is_signed, COUNTS_EXACT_BELOW)))
		add_to(&count->unbucketed, 1);
	count_duration(count, stack, duration, elapsed - duration);
	if (site->roles & ROLE_JUMP_OUT)
		probe->jumped_out++;

	struct probe_call_ring *ring = element(&call_rings, probe->call_ring - 1);
	/* Locking the place of a newer call would keep that one from writing its own end. */
	if (!ring || ring->calls[call_serial % PROBE_KEPT_CALLS].serial != call_serial)
		return 0;

	struct probe_call *call = lock_call(ring, call_serial);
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

static __always_inline void end_call(const struct visit *visit, __u64 registers)
{
	close_call(&(struct ending){ call_key(visit), visit->return_address, visit->thread,
				     visit->started },
		   visit->hit.site_index, registers);
}

/* While new links take over from old ones a hit meets both. The new one runs first, and claims it.
 */
static __noinline bool is_claimed(const struct visit *visit, __u32 round, __u32 newest)
{
	__u64 key = mix(visit->probe->epoch,
			PROBE_COOKIE(visit->hit.tid, newest, visit->hit.site_index));
	struct claim claim = { { visit->hit.tid, visit->probe->epoch } };

	if (round != newest)
		return delete_entry(&claims, &key);
	/* A hit that cannot be claimed is left to the other. */
	return !set_or_lose(&claims, &key, &claim);
}

__noinline int charge_set(__u32 first_of_set, __u64 cost, int is_in_scope)
{
	struct probe_state *first = element(&probes, first_of_set);

	if (first)
		spend(&first->meter, 1, cost, is_in_scope);
	return 0;
}

#if IS_LEGACY
MAP(relayed_cookies, PERCPU_ARRAY, 1, __u32, struct relayed_cookie, 0);

/* Only Linux 6.0 can preempt the program before it looks. Site 0 counts nothing. */
static __always_inline __u64 cookie_of(struct pt_regs *context)
{
	const volatile struct relayed_cookie *relayed = element(&relayed_cookies, 0);
	__u64 cookie = relayed ? relayed->cookie : 0;

	(void)context;
	return relayed && relayed->thread == bpf_get_current_pid_tgid() ? cookie : lose_update();
}
#else
static __always_inline __u64 cookie_of(struct pt_regs *context)
{
	return bpf_get_attach_cookie(context);
}
#endif

/* Returns whether the hit is one to count. If it is, charge() must follow. */
static __always_inline bool admit(struct visit *visit, struct pt_regs *context)
{
	__u64 cookie = cookie_of(context);
	__u32 wanted = cookie >> 32;

	stay_on_task_stack(context);
	visit->hit.site_index = (__u16)cookie;
	visit->site = element(&sites, visit->hit.site_index);
	if (!visit->site)
		return false;
	visit->probe = element(&probes, visit->site->probe);
	if (!visit->probe)
		return false;
	visit->started = bpf_ktime_get_ns();
	add_to(&visit->site->hits, 1);
	visit->hit.probe_serial = visit->probe->serial;

	__u32 newest = visit->site->newest_round;
	enum standing standing =
		meet_thread(&visit->hit, current_task(), bpf_get_smp_processor_id());
	if (standing == OUTSIDER)
		visit->probe->outsider_hits++;
	/* The kernel may filter by address space, which a vfork child shares. */
	if (standing == COUNTED && visit->probe->is_enabled &&
	    (!wanted || wanted == visit->hit.pid))
		return !newest || !is_claimed(visit, (__u16)(cookie >> 16), newest);
	charge_set(visit->probe->first_of_set, visit->site->trap_cost, standing == COUNTED);
	return false;
}

/* Finds the thread or goroutine. Returns the time that probes had taken from it before this hit. */
static __always_inline __u64 start_clock(struct visit *visit, const struct pt_regs *context)
{
	visit->thread = bpf_get_current_pid_tgid();
	if (visit->site->roles & ROLE_GO &&
	    read_user(&visit->stack_top, GOROUTINE_OF(context) + GO_STACK_TOP))
		visit->thread = mix(visit->hit.process, GOROUTINE_OF(context));
	if (!settings.has_clocks)
		return 0;
	return begin_hit(visit->thread, visit->stack_top ? visit->hit.pid : visit->hit.tid,
			 IP_OF(context), visit->started, visit->site->trap_cost);
}

static __always_inline void charge(const struct visit *visit)
{
	__u64 now = bpf_ktime_get_ns(), spent = now - visit->started;

	if (settings.has_clocks)
		end_hit(visit->thread, now);
	if (!is_believed(spent, visit->hit.frames))
		spent = 0;
	charge_set(visit->probe->first_of_set, visit->site->trap_cost + spent, true);
}

static __always_inline __u64 address_of(struct pt_regs *context)
{
	return read_kernel(&context);
}

USER_PROBE
int probe_user(struct pt_regs *context)
{
	struct visit visit = { 0 };
	__u64 registers = address_of(context), ip = IP_OF(context);

	if (!admit(&visit, context))
		return 0;
	start_clock(&visit, context);

	__u32 roles = visit.site->roles;
	__u64 sp = SP_OF(context) + visit.site->frame_size;
	was_read(&visit, read_return_address(&visit.return_address, context, sp));
	visit.frame = sp;
	/* Go moves its stacks, but a frame keeps its distance from the top. */
	if (visit.stack_top)
		visit.frame = mix(visit.thread, visit.stack_top - sp);
	if (roles & ROLE_ENTRY && !was_counted(&visit, ip))
		enter(&visit, context, registers, false);
	if (roles & ROLE_ENDS_LOOP)
		delete_entry(&claims, &(__u64){ call_key(&visit) });
	if (roles & ROLE_RETURN || (roles & ROLE_JUMP_OUT && jumps_out(&visit, registers, ip)))
		end_call(&visit, registers);
	charge(&visit);
	return 0;
}

/* The kernel's own return probes are safe: it has no exceptions, and its stacks stay put. */
SEC("kprobe")
int probe_kernel(struct pt_regs *context)
{
	struct visit visit = { 0 };
	__u64 registers = address_of(context);

	if (is_inside_lock(&settings.missed_kprobes) || !admit(&visit, context))
		return 0;
	start_clock(&visit, context);
	if (visit.site->roles & ROLE_ENTRY) {
		visit.frame = SP_OF(context);
		enter(&visit, context, registers, true);
	} else {
		visit.frame = SP_OF(context) - ENTRY_CFA_OFFSET;
		end_call(&visit, registers);
	}
	charge(&visit);
	return 0;
}
