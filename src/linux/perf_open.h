/* perf_event_open: the events that we use, what we may open, and why not. */
#pragma once

#include "base/error.h"
#include "linux/event_spec.h"
#include "linux/perf_record.h"

/* What would allow an event that needs this paranoia level. */
#define PERF_PRIVILEGE_ADVICE(level) "run as root, or: sysctl kernel.perf_event_paranoid=" #level

struct perf_support {
	bool sees_kernel;
	bool sees_system;
	bool counts_losses;  /* PERF_FORMAT_LOST */
	bool announces_code; /* PERF_RECORD_KSYMBOL */
	uint32_t max_rate;
	bool stops_trading; /* an inherited event with PERF_SAMPLE_READ does, from Linux 6.12 */

	/* See counters_try(). */
	bool has_cycles;	      /* on every CPU, and it has been seen to work */
	struct error counter_problem; /* why not; empty if there is no PMU */
	unsigned precision : 2;	      /* the highest precise_ip to ask for */
	bool counters_skip_guests, counters_raise_nmi;
};

/* What read() gives for our samplers. */
struct perf_values {
	uint64_t count, time_enabled, time_running, lost;
};

/* Tries harmless events on ourselves, but no counter. Fails if our own code cannot be sampled. */
bool perf_check_support(struct perf_support *support, struct error *error);
/* The most samples a second that the kernel allows now. It lowers that if they take too long. */
uint32_t perf_max_rate(void);
/* `hz`; or if the kernel would refuse or throttle that, a rate a little below the limit. */
uint32_t perf_rate_within(const struct perf_support *support, uint32_t hz);
bool perf_check_rate(const struct perf_support *support, uint32_t hz, struct error *error);
/* Whether each of `cpus`, or every CPU if that is empty, has the event and lets us use it. */
bool perf_check_event(const struct perf_support *support, const struct event_spec *spec,
		      const u32_vec *cpus, struct error *error);
/* Not in a hierarchy that lacks the perf_event controller, and not without privilege. */
bool perf_can_watch_cgroup(const char *directory);

/* Reports forks, execs, exits, mappings and BPF code. */
struct perf_event_attr perf_tracker_attr(const struct perf_support *support);
/* Takes samples, with a copy of `stack_size` bytes of the user stack. A period overrides `hz`. */
struct perf_event_attr perf_sampler_attr(const struct perf_support *support,
					 const struct event_spec *spec, uint32_t hz,
					 uint32_t stack_size);
/*
 * To switch quickly, a parent and its child trade their events. When the child exits, the parent's
 * progress towards its next sample goes with it, so a parent that forks often is hardly sampled at
 * all. This event is never enabled, and ends the trading: by asking for that, or else by not being
 * inherited, so that the children differ. It makes each switch between them dearer.
 */
struct perf_event_attr perf_anchor_attr(const struct perf_support *support,
					const struct perf_event_attr *sampler);
/* Runs a BPF program for each hit of a software event. */
struct perf_event_attr perf_counter_attr(const struct event_spec *spec);
/* For a BPF program to write to. */
struct perf_event_attr perf_frames_attr(void);
/* Samples the innermost frames of busy kernel code. */
struct perf_event_attr perf_kernel_meter_attr(uint64_t period);

bool perf_is_inherited(const struct perf_event_attr *attr);
bool perf_is_counter(const struct perf_event_attr *attr);
bool perf_is_timer(const struct perf_event_attr *attr);
/*
 * Timers and counters do, since on a task they are stopped and started at each switch. task-clock
 * is how the user asks for a timer by task all the same.
 */
bool perf_suits_cpus(const struct perf_event_attr *attr);

/* Directs a hardware event to the PMU of one kind of core; 0 is the default one. */
void perf_choose_pmu(struct perf_event_attr *attr, uint64_t pmu);
/*
 * A descriptor, or -1 with errno. Picks the right PMU on a hybrid CPU. If the kernel refuses the
 * rate, the precision or to count in guests, it takes the nearest that it can get.
 */
int perf_open_nearest(struct perf_event_attr *attr, int pid, uint32_t cpu, unsigned long flags);
/* The same, for a caller that need not know what it got. */
int perf_open(struct perf_event_attr attr, int pid, uint32_t cpu, unsigned long flags);
