/*
 * Follows the threads that are in a call of a probe with `slow=`: where they run, where they wait,
 * and who wakes them. Every other thread is let go after one look at an array.
 */
#pragma once

#include "slow_calls.h"
#include "waits.h"

enum {
	/* Of the threshold: most calls end before this, and cost no sample. */
	FIRST_SAMPLE_DIVISOR = 32,
	/* Of its age: the samples of a long call come ever further apart. */
	SAMPLE_GAP_DIVISOR = 256,
	HOOKS_COST = 60, /* in nanoseconds, of a switch and its wake-up outside any call */
};

/* In place of a stack pointer. */
#define THREAD_IS_DEAD (~0ULL)

/* What a hook tells each of the calls that a thread is in. */
enum slow_news {
	NEWS_LEAVES, /* its CPU */
	NEWS_RETURNS,
	NEWS_WOKEN,
	NEWS_SAMPLED,
};

/* `task` must be an argument of a tracepoint, whose fields any verifier lets us read. */
#define MAY_BE_FOLLOWED(task) (slow.followed[bounded((task)->pid, SLOW_FILTER_SIZE)])
#define THREAD_OF(task) ((__u64)(task)->tgid << 32 | (task)->pid)

VERIFIED_ONCE int add_part(struct slow_record *record, const struct slow_part *part)
{
	if (!record || !part || !part->time)
		return 0;
	for (__u64 i = 0; i < SLOW_PARTS_AT_ONCE && i < record->part_count; i++) {
		struct slow_part *known = &record->parts[i];

		if (known->stack == part->stack && known->waker == part->waker &&
		    known->state == part->state) {
			known->time += part->time;
			known->count += part->count;
			return 0;
		}
	}
	/* If the ring is full these parts are lost, and their time shows as unattributed. */
	if (record->part_count >= SLOW_PARTS_AT_ONCE) {
		if (bpf_ringbuf_query(&slow_ring, BPF_RB_AVAIL_DATA) < SLOW_RING_SIZE / 4 * 3)
			send_slow_record(record);
		record->spills++;
		record->part_count = 0;
	}

	__u64 index = record->part_count;
	barrier_var(index);
	if (index < SLOW_PARTS_AT_ONCE)
		record->parts[index] = *part;
	record->part_count++;
	return 0;
}

static __always_inline void end_wait_of(struct slow_record *record, __u64 now)
{
	/* With no wake-up since the switch, that came just before it. */
	bool was_woken = record->woken_at > record->since || !record->woken_at;
	__u64 runnable_since = was_woken ? slow_runnable_since(record, now) : record->since;
	struct slow_part part = { record->wait_stack, record->woken_at ? record->waker : 0,
				  runnable_since - record->since, record->state, 1 };

	add_part(record, &part);
	part = (struct slow_part){ record->wait_stack, 0, now - runnable_since, WAIT_FOR_CPU, 1 };
	add_part(record, &part);
	record->woken_at = 0;
	record->since = now;
	record->state = SLOW_RUNNING;
}

/* `detail` is the kind of a wait. */
__noinline int tell_call(__u64 key, __u32 news, __u64 stack, __u32 detail, __u64 now)
{
	struct slow_record *record = bpf_map_lookup_elem(&slow_records, &key);

	if (!record || !record->start || record->progress != SLOW_OPEN)
		return record != NULL;

	/* Its return may have gone unreported, but a thread that leaves or is sampled runs. */
	if (news != NEWS_WOKEN && record->state != SLOW_RUNNING)
		end_wait_of(record, now);
	if (news == NEWS_WOKEN) {
		record->waker = stack;
		*(volatile __u64 *)&record->woken_at = now;
	} else if (news == NEWS_LEAVES) {
		record->running += now - record->since;
		record->wait_stack = stack;
		record->since = now;
		record->state = detail;
	} else if (news == NEWS_SAMPLED) {
		__u64 running = record->running + now - record->since;

		add_part(record, &(struct slow_part){ stack, 0, running - record->sampled,
						      SLOW_RUNNING, 1 });
		record->sampled = running;
		record->sampled_at = now;
	}
	return true;
}

static __always_inline void tell_calls(__u64 thread, enum slow_news news, __u64 stack, __u32 detail,
				       __u64 now)
{
	for (__u64 level = 0; level < SLOW_MAX_LEVELS &&
			      tell_call(slow_key_of(thread, level), news, stack, detail, now);
	     level++)
		;
}

static __always_inline bool wants_sample(const struct slow_record *record, __u64 now)
{
	const struct probe_state *probe = element(&probes, record->probe);
	__u64 age = now - record->start;

	return probe && age >= probe->threshold / FIRST_SAMPLE_DIVISOR &&
	       now - record->sampled_at >= age / SAMPLE_GAP_DIVISOR;
}

/* After a throw or a longjmp its frame is gone, or another call has it. */
static __always_inline bool has_left(const struct slow_record *record, __u64 stack_pointer)
{
	__u64 return_address = record->return_address;

	if (stack_pointer == THREAD_IS_DEAD)
		return true;
	if (!record->frame || !stack_pointer)
		return false;
	return stack_pointer > record->frame ||
	       (ENTRY_CFA_OFFSET > 0 && peek_user(&return_address, record->frame) &&
		return_address != record->return_address);
}

/* Returns the probe of an open call that needs the news, or 0. `stack_pointer` may be 0. */
__noinline __u32 find_open_call(__u64 thread, __u64 stack_pointer, __u32 is_for_sample)
{
	__u32 found = 0;

	for (__u64 level = 0; level < SLOW_MAX_LEVELS; level++) {
		__u64 key = slow_key_of(thread, level);
		struct slow_record *record = bpf_map_lookup_elem(&slow_records, &key);

		if (!record)
			break;
		if (!record->start || record->progress != SLOW_OPEN)
			continue;
		if (!is_still_open(record))
			record->start = 0;
		else if (has_left(record, stack_pointer))
			leave_slow_record(key);
		else if (!is_for_sample || wants_sample(record, bpf_ktime_get_ns()))
			found = record->probe;
	}
	return found;
}

__noinline __u64 current_stack_pointer(void)
{
	struct task_struct *task = current_task();

	return has_user_stack(task) ? read_kernel(&SP_OF(saved_user_registers(task))) : 0;
}

__noinline int charge_hook(__u32 probe_index, __u64 cost, int is_in_scope)
{
	const struct probe_state *probe = element(&probes, probe_index);
	struct probe_state *first = probe ? element(&probes, probe->first_of_set) : NULL;

	if (first)
		spend(&first->meter, 0, cost, is_in_scope);
	return 0;
}

static __always_inline void charge_since(__u32 probe, __u64 started, __u32 frames)
{
	__u64 spent = bpf_ktime_get_ns() - started;

	charge_hook(probe, is_believed(spent, frames) ? spent : 0, true);
}

static __always_inline __u64 key_of_current_stack(struct hit *hit, void *context)
{
	hit->probe_serial = slow.part_serial;
	return key_of_kernel_hit(hit, context, IN_KERNEL);
}

/* Its arguments are those of wait_at_switch(). */
SEC("tp_btf/sched_switch")
int slow_at_switch(__u64 *arguments)
{
	const struct task_struct *old = (void *)arguments[1], *new = (void *)arguments[2];

	if (pays_for_passing(old))
		charge_hook(slow.payer, (__u64)HOOKS_COST * PASSING_ONE_IN, false);
	if (MAY_BE_FOLLOWED(new))
		tell_calls(THREAD_OF(new), NEWS_RETURNS, 0, 0, bpf_ktime_get_ns());
	if (!MAY_BE_FOLLOWED(old))
		return 0;

	__u32 state = state_at_switch(arguments);
	__u32 probe =
		find_open_call(THREAD_OF(old),
			       state & TASK_DEAD ? THREAD_IS_DEAD : current_stack_pointer(), false);
	if (!probe)
		return 0;

	struct hit hit = { 0 };
	__u64 now = bpf_ktime_get_ns(), stack = key_of_current_stack(&hit, arguments);
	tell_calls(bpf_get_current_pid_tgid(), NEWS_LEAVES, stack,
		   kind_of_wait(current_task(), state), now);
	charge_since(probe, now, hit.frames);
	return 0;
}

SEC("tp_btf/sched_waking")
int slow_at_waking(__u64 *arguments)
{
	const struct task_struct *task = (void *)arguments[0];
	__u32 probe = MAY_BE_FOLLOWED(task) ? find_open_call(THREAD_OF(task), 0, false) : 0;

	if (!probe)
		return 0;

	struct hit hit = { .probe_serial = slow.waker_serial };
	__u64 thread = THREAD_OF(task), started = bpf_ktime_get_ns();
	__u64 waker = key_of_kernel_hit(&hit, arguments, IN_WAKER);
	tell_calls(thread, NEWS_WOKEN, waker, 0, bpf_ktime_get_ns());
	charge_since(probe, started, hit.frames);
	return 0;
}

/* On a timer of each CPU. */
SEC("perf_event")
int slow_at_tick(void *context)
{
	__u64 thread = bpf_get_current_pid_tgid();
	__u32 probe = slow.followed[bounded((__u32)thread, SLOW_FILTER_SIZE)]
			      ? find_open_call(thread, current_stack_pointer(), true)
			      : 0;

	charge_hook(probe ?: slow.payer, slow.tick_cost, probe != 0);
	if (!probe)
		return 0;

	struct hit hit = { 0 };
	__u64 now = bpf_ktime_get_ns(), stack = key_of_current_stack(&hit, context);
	tell_calls(bpf_get_current_pid_tgid(), NEWS_SAMPLED, stack, 0, now);
	charge_since(probe, now, hit.frames);
	/* The event takes no sample of its own. */
	return 0;
}
