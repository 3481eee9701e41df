/* What the kernel's part of a uprobe hit costs here, which differs tenfold between machines. */
#pragma once

#include "bpf_host/uprobe_link.h"
#include "symbols/arch/operation.h"

/*
 * Probes and times functions of our own, under a site that counts nothing. Fills in nanoseconds by
 * enum probe_fit; typical ones if it cannot measure.
 */
void trap_cost_measure(const struct loaded_program *program, uint32_t site,
		       uint64_t costs[FIT_NONE]);

/* Attaching takes more privilege than loading. Fails only for want of that. */
bool trap_check_privilege(const struct loaded_program *program, struct error *error);
