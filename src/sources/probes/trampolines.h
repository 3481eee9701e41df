/*
 * Probes a kernel function by fentry and fexit rather than by kprobes. Those cost less, and time
 * any number of calls at once; but each site needs a program of its own, which takes a while to
 * load.
 */
#pragma once

#include "bpf_host/bpf_loader.h"
#include "sources/probes/probe_plan.h"

/* Does so for as many of the plan's sites as it can. Returns whether any kprobes are left. */
bool trampolines_plan(struct probe_plan *plan, const struct bpf_loader *loader);
