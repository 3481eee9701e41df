/* Sums the time that threads spend off their CPUs, by the stack at which they left. */
#pragma once

#include "events.h"

/* By the address of the task, since an exec can change a thread's id. */
GROWING_MAP(waits, MAX_WAITING_THREADS, __u64, struct open_wait);
GROWING_MAP(wakings, MAX_WAKINGS, struct waking_key, struct waking_count);
static struct found_wait found;
/* By its id: whether a thread may ever have had a wait. Most others are let go at once. */
static __u8 has_waited[WAIT_FILTER_SIZE];

#define HAS_WAITED(id) (has_waited[bounded(id, WAIT_FILTER_SIZE)])

_Static_assert(sizeof(struct pt_regs) <= SAVED_REGISTER_WORDS * sizeof(__u64), "registers fit");

static __always_inline enum wait_kind kind_of_wait(struct task_struct *task, __u32 state)
{
	if (!state || state == TASK_WAKING)
		return WAIT_FOR_CPU;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return WAIT_DISK;
	if (state & (TASK_STOPPED | TASK_TRACED))
		return WAIT_STOPPED;
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
		       ? WAIT_UNINTERRUPTIBLE
		       : WAIT_ASLEEP;
}

/*
 * Its arguments: whether it is a preemption, the old task, the new one and, from Linux 5.18, the
 * state in which the old one came, which a waker cannot have changed.
 */
static __always_inline __u32 state_at_switch(const __u64 *arguments)
{
	/* A signal may have called the sleep off. */
	__u32 state = (bool)arguments[0] ? 0 : state_of(current_task());

	return state && !IS_LEGACY ? (__u32)arguments[3] : state;
}

static __always_inline void count_waking(const struct open_wait *wait, __u64 waker, __u64 time)
{
	struct waking_count *count =
		find_or_add(&wakings, &(struct waking_key){ wait->stack, waker });

	if (!count) {
		add_to(&events.lost_wakings, 1);
		return;
	}
	count->kind = wait->kind;
	add_to(&count->time, time);
	add_to(&count->calls, 1);
}

/*
 * The thread has been woken by the stack `waker`, and now waits for a CPU; or, if that is 0, it has
 * got one. If that was a while ago, `run_time` is the thread's by now, and else 0. Returns whether
 * it waits in the scope.
 */
__noinline int advance_wait(__u64 thread, __u64 waker, __u64 run_time)
{
	bool has_cpu = !waker;
	struct open_wait *wait = bpf_map_lookup_elem(&waits, &thread);

	if (!wait)
		return 0;

	struct open_wait past = *wait;
	struct stack_count *count = bpf_map_lookup_elem(&counts, &past.stack);
	__u64 now = bpf_ktime_get_ns() - (run_time ? run_time - past.run_time : 0);
	if (!events.wait_serials[0])
		return 0;

	/* First, so that a reader never finds the same time both in the count and still open. */
	if (has_cpu)
		delete_entry(&waits, &thread);
	else
		*(volatile __u64 *)&wait->since = now;
	if (!has_cpu)
		*(volatile __u32 *)&wait->is_runnable = true;
	if (!count)
		return 1;

	/* A wake-up that was not seen came just before the switch. */
	bool was_runnable = past.is_runnable || (has_cpu && !past.was_found && !run_time);
	__u64 length = wait_length(&past, events.waits_from, now);
	add_to(was_runnable ? &count->total_time : &count->sum, length);
	if (has_cpu)
		add_to(&count->finished, 1);
	else if (!past.is_runnable)
		count_waking(&past, waker, length);
	return 1;
}

/* If the kernel has not reported the switch to a thread, its wait is still open as it leaves. */
static __always_inline void end_overdue_wait(void)
{
	const struct task_struct *task = current_task();

	advance_wait(bpf_get_current_task(), 0, FIELD(task->se.sum_exec_runtime));
}

static __always_inline bool open_wait(const struct open_wait *wait)
{
	__u64 thread = bpf_get_current_task();

	if (!try_set(&waits, &thread, wait, BPF_NOEXIST))
		return true;
	end_overdue_wait();
	return !try_set(&waits, &thread, wait, BPF_ANY);
}

/* Returns whether the current thread is in the scope. */
static __always_inline bool leave_cpu(struct hit *hit, __u64 *arguments)
{
	struct task_struct *task = current_task();
	__u32 state = state_at_switch(arguments);

	if (state & TASK_DEAD) {
		end_overdue_wait();
		return false;
	}
	hit->probe_serial = events.wait_serials[0];
	if (!FIELD(task->pid) || !is_current_watched(hit))
		return false;

	enum wait_kind kind = kind_of_wait(task, state);
	struct open_wait wait = { .since = bpf_ktime_get_ns(),
				  .is_runnable = kind == WAIT_FOR_CPU,
				  kind,
				  .run_time = FIELD(task->se.sum_exec_runtime) };
	hit->probe_serial = events.wait_serials[kind];
	HAS_WAITED(FIELD(task->pid)) = true;

	struct stack_count *count =
		count_of_stack(hit, walk_from_kernel(true), arguments, IN_KERNEL, true);
	wait.stack = hit->key;
	if (count && open_wait(&wait))
		add_to(&count->hits, 1);
	else
		add_to(&events.lost, 1);
	return true;
}

SEC("tp_btf/sched_switch")
int wait_at_switch(__u64 *arguments)
{
	const struct task_struct *old = (void *)arguments[1], *new = (void *)arguments[2];
	bool may_start = HAS_WAITED(old->pid) || !is_plain_outsider(old);

	if (!may_start && !HAS_WAITED(new->pid))
		return let_pass(old);

	__u64 started = start_meter();
	bool is_in_scope = HAS_WAITED(new->pid) && advance_wait(read_kernel(&arguments[2]), 0, 0);
	struct hit hit = { 0 };
	if (may_start)
		is_in_scope |= leave_cpu(&hit, arguments);
	stop_meter(started, hit.frames, is_in_scope);
	return 0;
}

/* Unlike sched_wakeup, it always runs in the waker. */
SEC("tp_btf/sched_waking")
int wait_at_waking(__u64 *arguments)
{
	const struct task_struct *woken = (void *)arguments[0];

	if (!HAS_WAITED(woken->pid))
		return let_pass(woken);

	struct hit hit = { .probe_serial = events.waker_serial };
	__u64 started = start_meter(), thread = read_kernel(&arguments[0]);
	const struct open_wait *wait = bpf_map_lookup_elem(&waits, &thread);
	bool is_in_scope = wait && !wait->is_runnable && events.wait_serials[0];
	if (is_in_scope)
		advance_wait(thread,
			     key_of_kernel_hit(&hit, arguments, IN_WAKER) ?: COUNTS_STACK_KEY, 0);
	stop_meter(started, hit.frames, is_in_scope);
	return 0;
}

/* Opens a wait for each thread that is off its CPU and has none. One may run at a time. */
SEC("iter/task")
int find_waits(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || PEEK(task->on_cpu) || FIELD(task->exit_state))
		return 0;

	enum wait_kind kind = kind_of_wait(task, state_of(task));
	struct hit hit = { .probe_serial = events.wait_serials[kind] };
	found.thread = read_kernel(&task);
	if (!is_watched(&hit, task, cpu_of(task)) || bpf_map_lookup_elem(&waits, &found.thread))
		return 0;

	struct open_wait wait = {
		fresh_key(found.thread),
		events.found_since ?: bpf_ktime_get_ns(),
		.is_runnable = kind == WAIT_FOR_CPU,
		.kind = kind,
		.was_found = true,
		.run_time = FIELD(task->se.sum_exec_runtime),
	};
	long size = bpf_get_task_stack(task, found.kernel_frames, sizeof(found.kernel_frames), 0);
	found.thread_pointer = thread_pointer_of(task);
	found.stack = (struct new_stack_record){
		wait.stack, bpf_ktime_get_ns(),	       hit.pid, hit.tid, hit.probe_serial,
		true,	    size > 0 ? (__u32)size : 0
	};
	if (has_user_stack(task) && !bpf_probe_read_kernel(found.registers, sizeof(struct pt_regs),
							   saved_user_registers(task))) {
		found.stack.user_size = sizeof(struct pt_regs);
		found.stack.user_part = is_native((struct pt_regs *)found.registers)
						? USER_STACK_COPY
						: USER_FRAMES_CUT;
	}
	/* When the buffer is full the task comes again, so nothing may have been changed. */
	if (bpf_seq_write(context->meta->seq, &found, sizeof(found)))
		return 0;

	HAS_WAITED(FIELD(task->pid)) = true;

	int failure = try_set(&counts, &wait.stack, zeros, BPF_NOEXIST)
			      ?: try_set(&waits, &found.thread, &wait, BPF_NOEXIST);
	/* The thread may have opened a wait of its own by now. */
	if (failure && failure != -EEXIST)
		add_to(&events.lost, 1);
	if (!failure && PEEK(task->on_cpu))
		advance_wait(found.thread, 0, 0);
	return 0;
}
