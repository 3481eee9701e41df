/* From the bytes of the trace pipes to totals in the event stream, under one set of settings. */
#pragma once

#include "format/import/ftrace_text.h"
#include "model/trace_totals.h"
#include "session/session.h"
#include "sources/ftrace/ftrace_decoder.h"
#include "sources/ftrace/narrowing.h"
#include "sources/ftrace/trace_settings.h"

struct trace_intake {
	struct session *session;
	struct trace_settings settings;
	bool narrows, has_lost_records;
	struct narrowing narrowing;
	/* The last root that ran before its callees were known, had too many, went too deep; or 0.
	 */
	uint32_t unlearned_root, overflowed_root, cut_root;

	/* Since they were last taken. */
	uint64_t cpu_time, records;

	struct ftrace_decoder decoder;
	struct ftrace_text text;
	struct map known; /* a function's id and roles, by address or by the hash of its name */
	struct map_entry recent[1024]; /* a cache of `known`, by address */
	struct map patterns;	       /* a function's name, by id */
	struct map sleepers;	       /* the ids of functions whose own time is spent waiting */
	struct map comms;	       /* by tid, until the next flush */
	struct call_builder builder;
	struct trace_totals totals;
};

NEVER_NULL struct trace_intake *trace_intake_create(struct session *session,
						    const struct trace_settings *settings);
void trace_intake_destroy(struct trace_intake *intake);

/* Brackets each stretch of recording. */
void trace_intake_begin(struct trace_intake *intake, const struct trace_layout *layout);
void trace_intake_end(struct trace_intake *intake);
/* A trace_batch_handler. */
void trace_intake_add(void *context, struct trace_batch *batch);
/* For when a module has come or gone. */
void trace_intake_forget_addresses(struct trace_intake *intake);
/* Emits the totals since the last flush, as estimates if `factor` is over 1. */
void trace_intake_flush(void *context, uint64_t time, double factor);
/* Forgets the counts, and all that was wrong with them. */
void trace_intake_reset(struct trace_intake *intake);
/* What the tree lacks and why, in sentences for the user; or "". The caller frees it. */
NEVER_NULL char *trace_intake_describe_gaps(const struct trace_intake *intake);
/* The patterns for set_ftrace_filter. `narrowed`: just the roots and their known callees. */
text_list trace_intake_hooks(const struct trace_intake *intake, bool narrowed);
