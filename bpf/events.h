/* Counts every hit of a tracepoint or a software event, by thread and stack. */
#pragma once

#include "meter.h"
#include "shared_events.h"

enum {
	DISPATCH_COST = 40, /* in nanoseconds: the kernel's way to a program and back */
};

struct event_settings events;

static __always_inline __u64 start_meter(void)
{
	return bpf_get_prandom_u32() % METERED_ONE_IN ? 0 : bpf_ktime_get_ns();
}

__noinline int charge_runs(__u64 runs, __u64 started, __u32 frames, int is_in_scope)
{
	__u64 spent = bpf_ktime_get_ns() - started;

	if (spent && is_believed(spent, frames))
		spend(&events.meter, runs, (spent + DISPATCH_COST) * runs, is_in_scope);
	return 0;
}

static __always_inline void stop_meter(__u64 started, __u32 frames, bool is_in_scope)
{
	if (started)
		charge_runs(METERED_ONE_IN, started, frames, is_in_scope);
}

/* For a hook of the scheduler that has nothing to do. Timing each would be most of the cost. */
static __always_inline int let_pass(const struct task_struct *task)
{
	if (pays_for_passing(task))
		charge_runs(PASSING_ONE_IN, bpf_ktime_get_ns(), 0, false);
	return 0;
}

static __always_inline bool is_watched(struct hit *hit, struct task_struct *task, __u32 cpu)
{
	const struct task_struct *leader = FIELD(task->group_leader);

	/* The idle task has no PID. */
	return hit->probe_serial && meet_thread(hit, task, cpu) == COUNTED &&
	       !(hit->pid && hit->pid == events.unborn_pid && FIELD(leader->flags) & PF_FORKNOEXEC);
}

static __always_inline bool is_current_watched(struct hit *hit)
{
	return is_watched(hit, current_task(), bpf_get_smp_processor_id());
}

static __always_inline void count_hit(struct hit *hit, void *context, bool is_in_kernel)
{
	struct stack_count *count = count_of_stack(hit, walk_from_kernel(is_in_kernel), context,
						   is_in_kernel ? IN_KERNEL : IN_USER_CODE, true);

	if (count)
		add_to(&count->hits, 1);
}

static __always_inline int hit_tracepoint(void *context, bool is_in_kernel)
{
	struct hit hit = { .probe_serial = events.tracepoint_serial };
	__u64 started = start_meter();
	bool is_counted = is_current_watched(&hit);

	stay_on_task_stack(context);
	if (is_counted)
		count_hit(&hit, context, is_in_kernel);
	stop_meter(started, hit.frames, is_counted);
	/* 0 would hide the hit from everyone else who uses the tracepoint. */
	return 1;
}

SEC("tracepoint")
int count_tracepoint(void *context)
{
	return is_inside_lock(&settings.missed_tracepoints) || hit_tracepoint(context, true);
}

/* The kernel's part of these stacks is the same for all. */
SEC("tracepoint")
int count_syscall(void *context)
{
	return hit_tracepoint(context, false);
}

SEC("perf_event")
int count_software(void *context)
{
	struct hit hit = { .probe_serial = events.software_serial };
	struct bpf_perf_event_data_kern *data = (void *)read_kernel(&context);
	const struct perf_event *event = PEEK(data->event);
	__u64 started = start_meter();
	bool is_counted = is_current_watched(&hit) && PEEK(event->attr.config2) == events.live_set;

	if (is_counted)
		count_hit(&hit, context, true);
	stop_meter(started, hit.frames, is_counted);
	/* The event takes no sample of its own. */
	return 0;
}
