/* Whether the processor's counters work, and how well. */
#pragma once

#include "linux/perf_open.h"

/*
 * Sets what `support` says of counters. That one opens proves little: a hypervisor may offer
 * counters that never interrupt, and others may hold them all. So this samples itself for a moment.
 */
void counters_try(struct perf_support *support);
/* Whether KVM may be running a guest, for which a precise counter would stop. */
bool counters_may_meet_guests(void);
