/* Turns a call that BPF has kept for a probe into an event. */
#pragma once

#include "bpf/shared.h"
#include "model/probe_totals.h"
#include "resolve/process_table.h"
#include "symbols/dwarf/signature.h"

/* All but its probe and its stack. The caller frees it with probed_call_free(). */
struct probed_call probe_call_describe(const struct probe_call *call,
				       const struct signature *signature,
				       const struct process_table *processes);
