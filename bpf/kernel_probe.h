/* Probes on the kernel's functions: by fentry and fexit where they can be had, or else by kprobes.
 */
#pragma once

#include "probe.h"

/* A program for fentry or fexit serves one site, so each has this map to itself. */
MAP(own_site, ARRAY, 1, __u32, __u32, 0);

/* Before Linux 5.12 such a program runs again inside a function that it calls, without end. */
static __u8 cpus_in_trampolines[IS_LEGACY ? COUNTS_MAX_CPUS : 1];

/* `frame` must be the same at a call's entry and at its exit. */
static __always_inline void visit_kernel(struct visit *visit, void *context, __u64 frame,
					 bool may_enter)
{
	__u64 registers = address_of(context);

	if (visit->site->roles & ROLE_ENDS_SPAN) {
		turn_to_span(visit);
		end_call(visit, registers);
	}
	visit->frame = frame;
	if (visit->site->roles & ROLE_RETURN)
		end_call(visit, registers);
	else if (may_enter && visit->site->roles & ROLE_ENTRY)
		enter(visit, context, registers, true);
	charge(visit);
}

/* The kernel's own return probes are safe: it has no exceptions, and its stacks stay put. */
SEC("kprobe")
int probe_kernel(struct pt_regs *context)
{
	struct visit visit = { 0 };

	if (is_inside_lock(&settings.missed_kprobes) || !admit(&visit, context))
		return 0;
	start_clock(&visit, context);
	visit_kernel(&visit, context,
		     SP_OF(context) - (visit.site->roles & ROLE_RETURN ? ENTRY_CFA_OFFSET : 0),
		     true);
	return 0;
}

/* The context is the arguments and then the result, in the frame of a trampoline that calls the
 * function. */
static __always_inline int visit_trampoline(void *context, bool is_entry)
{
	__u8 *is_busy = &cpus_in_trampolines[IS_LEGACY ? bounded(bpf_get_smp_processor_id(),
								 COUNTS_MAX_CPUS)
						       : 0];

	if (IS_LEGACY && *(volatile __u8 *)is_busy) {
		add_to(&settings.missed_kprobes, 1);
		return 0;
	}
	if (IS_LEGACY)
		*(volatile __u8 *)is_busy = true;

	struct visit visit = { 0 };
	const __u32 *site = element(&own_site, 0);
	if (site && !is_inside_lock(&settings.missed_kprobes) && admit_at(&visit, context, *site)) {
		visit.thread = bpf_get_current_pid_tgid();
		if (is_on_clock(&visit))
			begin_hit(visit.thread, visit.hit.tid, visit.hit.site_index, visit.started,
				  visit.site->trap_cost);
		visit_kernel(&visit, context, address_of(context), is_entry);
	}
	if (IS_LEGACY)
		*(volatile __u8 *)is_busy = false;
	return 0;
}

SEC("fentry")
int probe_fentry(void *context)
{
	return visit_trampoline(context, true);
}

SEC("fexit")
int probe_fexit(void *context)
{
	return visit_trampoline(context, false);
}
