/* The kernel's timed graph, and its flat tracer. */
#pragma once

#include "session/source.h"

extern const struct source_ops ftrace_source;

/* The rest is for roots in user code, which share the pane, the settings and the status. */
struct tracing;

struct graph_settings {
	bool is_on, has_kernel_roots;
	bool has_kernel_settings; /* that mean nothing in user code */
	uint64_t threshold;
	bool has_depth; /* else user code has a default of its own */
	unsigned depth; /* 0 is no limit */
	bool are_changing;
	uint32_t generation; /* a new one starts all counts from zero */
};

struct graph_settings ftrace_graph_settings(const struct tracing *tracing);
void ftrace_switch_on(struct tracing *tracing);
/* Traces these kernel roots, in these processes only. Takes over the list. */
void ftrace_trace_in(struct tracing *tracing, const char *roots, u32_vec pids);
void ftrace_offer_roots(struct tracing *tracing, struct offers *offers);
/* Says how the roots in user code are doing, and emits the status of both kinds. */
void ftrace_share_status(struct tracing *tracing, const struct status *status, uint64_t time);
