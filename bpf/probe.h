/*
 * Probes on a function's entries and exits. A call is known by the place of its return address on
 * the stack, so nothing is rewritten, and one that is left by a throw or a longjmp just stays open.
 */
#pragma once

#include "clock.h"
#include "slow_calls.h"

struct claim {
	struct tenant tenant;
	__u64 return_address;
};

/* Hits that have been counted, and will be met again. */
GROWING_MAP(claims, PROBE_MAX_CLAIMS, __u64, struct claim);

/* An exit, as close_call() takes it. */
struct ending {
	__u64 key, return_address, thread, now;
};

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

/* For a call that has been counted. */
static __noinline void open_call(const struct visit *visit, __u64 registers, __u32 readings_index)
{
	__u64 key = call_key(visit);
	struct open_call open = { tenant_of(visit),	   visit->started,
				  .thread = visit->thread, visit->site->trap_cost,
				  visit->return_address,   visit->hit.key };
	struct slow_record *record = NULL;

	if (visit->probe->threshold) {
		open.slow_key = take_slow_record(visit->thread, key);
		record = bpf_map_lookup_elem(&slow_records, &open.slow_key);
	}
	if (record)
		prepare_slow_record(record, visit, element(&readings_pool, readings_index),
				    registers);
	if (visit->probe->call_ring)
		open.call_serial = keep_call(visit, registers, record ? &record->call : NULL);
	if (!visit->probe->is_timed)
		return;

	const struct thread_clock *clock = bpf_map_lookup_elem(&clocks, &open.thread);
	open.stolen = clock ? clock->stolen : 0;

	int failure = try_set(&open_calls, &key, &open, BPF_ANY);
	/* Or clang may keep the answer to an earlier test of it, which tells a verifier nothing. */
	barrier_var(record);
	if (failure)
		lose_open_call(visit, failure);
	else if (record)
		record->start = visit->started;
}

/* Of a call that has moved between threads, only its own trap is known. */
static __always_inline __u64 overhead_of(const struct open_call *call, __u64 thread)
{
	const struct thread_clock *clock =
		call->thread == thread ? bpf_map_lookup_elem(&clocks, &thread) : NULL;

	return clock && clock->stolen >= call->stolen ? clock->stolen - call->stolen
						      : call->trap_cost;
}

/* Adds to the sum and the histogram of the stack with this key. */
__noinline int count_readings(__u64 stack, __u32 site_index, __u32 readings_index)
{
	const struct readings *readings = element(&readings_pool, readings_index);
	const struct probe_site *site = readings ? element(&sites, site_index) : NULL;
	struct probe_state *probe = site ? element(&probes, site->probe) : NULL;
	struct stack_count *count = probe ? bpf_map_lookup_elem(&counts, &stack) : NULL;

	if (!count)
		return 0;

	__u64 sum = readings->has_sum ? readings->sum : 0;
	__u64 magnitude = site->sum.is_signed && (__s64)sum < 0 ? -sum : sum;
	add_to(&count->sum, sum);
	/* The measure of the sum must not wrap round itself. */
	if (magnitude >= PROBE_SUM_UNIT && probe->summed_units < 1ULL << 62)
		add_to(&probe->summed_units, magnitude / PROBE_SUM_UNIT + 1);
	if (readings->has_hist &&
	    add_to_bucket(stack, BUCKET_ARGUMENT,
			  value_bucket(readings->hist, site->hist.is_signed, 0)))
		add_to(&count->unbucketed, 1);
	return 0;
}

/* A span is known by its thread alone. */
static __always_inline void turn_to_span(struct visit *visit)
{
	visit->frame = visit->thread;
	visit->return_address = 0;
}

static __always_inline void enter(struct visit *visit, void *context, __u64 registers,
				  bool is_in_kernel)
{
	__u32 index = SHORTCUT(!has_readings(visit->site))
			      ? NO_READINGS
			      : take_readings(visit->hit.site_index, registers);
	struct walk *walk = index == CALL_IS_UNWANTED ? NULL
			    : is_in_kernel
				    ? walk_from_kernel(true)
				    : walk_from_site(context, visit->site, visit->return_address);

	if (visit->site->roles & ROLE_OPENS_SPAN)
		turn_to_span(visit);
	if (index == CALL_IS_UNWANTED) {
		/* An earlier call in this frame may never have returned. */
		if (visit->probe->is_timed)
			delete_entry(&open_calls, &(__u64){ call_key(visit) });
		return;
	}

	const struct readings *readings = element(&readings_pool, index);
	if (walk && readings)
		walk->label = readings->label;

	struct stack_count *count = count_of_stack(&visit->hit, walk, context,
						   is_in_kernel ? IN_KERNEL : IN_USER_CODE, false);
	if (count) {
		if (!SHORTCUT(!readings))
			count_readings(visit->hit.key, visit->hit.site_index, index);
		add_to(&count->hits, 1);
		if (visit->probe->call_ring || visit->probe->is_timed)
			open_call(visit, registers, index);
	}
	if (!SHORTCUT(!readings))
		release_readings(index);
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

	__u64 stack = found->stack, call_serial = found->call_serial;
	__u64 elapsed = ending->now > found->start ? ending->now - found->start : 1;
	__u64 overhead = overhead_of(found, ending->thread);
	/* The traps' cost is an estimate, and every call takes some time. */
	struct call_outcome outcome = { found->start, ending->now,
					elapsed > overhead ? elapsed - overhead : 1,
					.ending = site->roles &
						  (ROLE_RETURN | ROLE_JUMP_OUT | ROLE_ENDS_SPAN),
					site->roles & ROLE_GO };
	bool has_result = read_operand(registers, &site->result, &outcome.result);

	if (probe->threshold)
		end_slow_record(found->slow_key, site->probe, &outcome);
	delete_entry(&open_calls, &key);

	struct stack_count *count = bpf_map_lookup_elem(&counts, &stack);
	if (!count)
		return 0;
	if (has_result &&
	    add_to_bucket(stack, BUCKET_RESULT,
			  value_bucket(outcome.result, site->result.is_signed, COUNTS_EXACT_BELOW)))
		add_to(&count->unbucketed, 1);
	count_duration(count, stack, outcome.duration, elapsed - outcome.duration);
	if (site->roles & ROLE_JUMP_OUT)
		probe->jumped_out++;
	return end_kept_call(probe->call_ring - 1, call_serial, outcome.ending, outcome.duration,
			     outcome.result);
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

/* Two looks at the clock are much of a plain hit's cost, so most are charged what the last took. */
static __always_inline bool needs_time(const struct visit *visit)
{
	return settings.has_clocks || visit->probe->is_timed || visit->probe->call_ring ||
	       !visit->site->usual_cost || is_one_in(METERED_ONE_IN, visit->site->hits);
}

/* Returns whether the hit is one to count. If it is, charge() must follow. */
static __always_inline bool admit_at(struct visit *visit, void *context, __u64 cookie)
{
	__u32 wanted = cookie >> 32;

	stay_on_task_stack(context);
	visit->hit.site_index = (__u16)cookie;
	visit->site = element(&sites, visit->hit.site_index);
	if (!visit->site)
		return false;
	visit->probe = element(&probes, visit->site->probe);
	if (!visit->probe)
		return false;
	visit->started = SHORTCUT(!needs_time(visit)) ? 0 : bpf_ktime_get_ns();
	/* Only a graph, which has clocks, needs them all. */
	if (settings.has_clocks)
		add_to(&visit->site->hits, 1);
	else
		visit->site->hits++;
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

static __always_inline bool admit(struct visit *visit, struct pt_regs *context)
{
	return admit_at(visit, context, cookie_of(context));
}

/* The clocks may have been started during the hit. */
static __always_inline bool is_on_clock(const struct visit *visit)
{
	return settings.has_clocks && visit->started;
}

/* Finds the thread or goroutine. Returns the time that probes had taken from it before this hit. */
static __always_inline __u64 start_clock(struct visit *visit, const struct pt_regs *context)
{
	visit->thread = bpf_get_current_pid_tgid();
	if (visit->site->roles & ROLE_GO &&
	    read_user(&visit->stack_top, GOROUTINE_OF(context) + GO_STACK_TOP))
		visit->thread = mix(visit->hit.process, GOROUTINE_OF(context));
	if (!is_on_clock(visit))
		return 0;
	return begin_hit(visit->thread, visit->stack_top ? visit->hit.pid : visit->hit.tid,
			 IP_OF(context), visit->started, visit->site->trap_cost);
}

static __always_inline void charge(const struct visit *visit)
{
	__u64 spent = visit->site->usual_cost;

	if (visit->started) {
		__u64 now = bpf_ktime_get_ns();

		if (settings.has_clocks)
			end_hit(visit->thread, now);
		spent = is_believed(now - visit->started, visit->hit.frames) ? now - visit->started
									     : 0;
		visit->site->usual_cost = (__u32)spent;
	}
	charge_set(visit->probe->first_of_set, visit->site->trap_cost + spent, true);
}

static __always_inline __u64 address_of(void *context)
{
	return read_kernel(&context);
}

static __always_inline bool only_counts(const struct visit *visit)
{
	return visit->site->roles == ROLE_ENTRY && !visit->site->wrappers[0].size &&
	       !visit->site->wrappers[1].size && !visit->probe->is_timed &&
	       !visit->probe->call_ring && !has_readings(visit->site);
}

/* It needs no thread or operand, and the stack brings its return address. */
static __always_inline int count_plainly(struct visit *visit, struct pt_regs *context)
{
	struct stack_count *count = count_of_stack(
		&visit->hit, walk_from_site(context, visit->site, 0), context, IN_USER_CODE, false);

	if (count)
		add_to(&count->hits, 1);
	charge(visit);
	return 0;
}

USER_PROBE
int probe_user(struct pt_regs *context)
{
	struct visit visit = { 0 };
	__u64 ip = IP_OF(context);

	if (!admit(&visit, context))
		return 0;
	if (SHORTCUT(only_counts(&visit) && !is_on_clock(&visit)))
		return count_plainly(&visit, context);
	start_clock(&visit, context);

	__u64 registers = address_of(context);
	__u32 roles = visit.site->roles;
	__u64 sp = SP_OF(context) + visit.site->frame_size;
	if (roles & ROLE_ENDS_SPAN) {
		turn_to_span(&visit);
		end_call(&visit, registers);
	}
	if (!(roles & ROLE_STATIC))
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
