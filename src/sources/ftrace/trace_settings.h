/* What the user wants from ftrace. */
#pragma once

#include "model/setting.h"
#include "sources/ftrace/ftrace_claim.h"
#include "sources/ftrace/ftrace_functions.h"
#include "symbols/kernel_symbols.h"

enum trace_mode {
	MODE_NONE,
	MODE_ROOTS,
	MODE_ALL, /* a graph with no root */
	MODE_FLAT,
};

struct trace_settings {
	enum trace_mode mode;
	text_list roots, filter, notrace; /* patterns */
	unsigned depth;
	uint64_t threshold;
	bool with_interrupts, with_sleep, narrow, on;
	bool has_depth; /* else user code has a default of its own */
};

struct trace_settings trace_settings_default(void);
struct trace_settings trace_settings_copy(const struct trace_settings *settings);
void trace_settings_free(struct trace_settings *settings);

/* Checks only the form of the text. */
bool trace_settings_set(struct trace_settings *settings, enum setting setting, const char *text,
			struct error *error);
void trace_settings_describe(const struct trace_settings *settings, struct setting_value *values);
/* Switching off and on again is the one change that keeps the counts. */
bool trace_settings_change_counts(const struct trace_settings *a, const struct trace_settings *b);
enum ftrace_tracer trace_settings_tracer(const struct trace_settings *settings);
/* Checks every pattern against the kernel. `*untraceable` is set to a function that ftrace cannot
 * hook. */
bool trace_settings_check(const struct trace_settings *settings,
			  const struct ftrace_functions *functions,
			  const struct kernel_symbols *kernel, const char **untraceable,
			  struct error *error);
