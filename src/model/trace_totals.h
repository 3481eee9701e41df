/* Sums up traced calls between two flushes, so that the event stream stays small. */
#pragma once

#include "model/call_builder.h"
#include "model/counts.h"
#include "model/emitter.h"

typedef const char *thread_namer(void *context, uint32_t tid);

/* Start with the first group set and the rest zero. */
struct trace_totals {
	struct emitter *emitter;
	thread_namer *thread_name;
	void *context;
	const uint64_t *origin; /* the trace clock when the session began */

	VEC(struct timing) timings;	  /* by call path */
	VEC(struct call_path) successors; /* the same: that of the step which last came next */
	struct map slowest;		  /* by root: the durations of its slowest calls */
	struct map function_calls;	  /* by (function, caller) */
	struct trace_record recent[RECENT_HIT_COUNT]; /* a ring */
	uint64_t hit_count;
};

/* Which of a root's callees were hooked while it ran. */
enum hooked_callees {
	HOOKED_ALL,
	HOOKED_LEARNED,	  /* those that it has been seen to call */
	HOOKED_BY_CHANCE, /* only those that it shares with other roots */
};

/* `late` holds functions that missed earlier calls. */
void trace_totals_add_call(struct trace_totals *totals, const struct traced_call *call,
			   enum hooked_callees hooked, const struct map *late);
void trace_totals_add_hit(struct trace_totals *totals, const struct trace_record *hit);
/* Emits the sums, as estimates if `factor` is over 1, and starts new ones. */
void trace_totals_flush(struct trace_totals *totals, uint64_t time, double factor);
/* Later calls are kept even if they are faster than those so far. */
void trace_totals_forget_slowest(struct trace_totals *totals);
/* Forgets everything and frees all memory. The totals stay usable. */
void trace_totals_clear(struct trace_totals *totals);
