/*
 * Measures the CPU time that the kernel spends in ftrace, by sampling. Counting events would miss
 * the hooks that record nothing, and those are most of the cost.
 */
#pragma once

#include "session/scope_watch.h"

/* NULL if the whole system cannot be sampled. */
struct ftrace_meter *ftrace_meter_open(void);
void ftrace_meter_close(struct ftrace_meter *meter);
/* True once a CPU has come online, or back. It may run beside ftrace_meter_read(). */
bool ftrace_meter_misses_a_cpu(struct ftrace_meter *meter);
/* Summed over all CPUs, since the last call. */
struct cost ftrace_meter_read(struct ftrace_meter *meter, const struct session *session);
