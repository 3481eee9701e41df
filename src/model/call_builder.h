/*
 * Joins entry and exit records, in time order, into whole calls of a root. A call with any end
 * missing is dropped and counted: it is never patched up or joined to another.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum {
	/* A deeper call is dropped. The kernel itself follows no more than 50 or so. */
	MOST_CALL_FRAMES = 256,
	MOST_CALL_STEPS = 200000,
	/* Threads that exit inside a call never close it. */
	MOST_OPEN_CALLS = 65536,
};

enum trace_kind {
	TRACE_ENTRY,
	TRACE_EXIT,
	TRACE_HIT, /* of the flat tracer */
	TRACE_GAP, /* records are missing from now until `time` */
};

/* The kernel's flags in a trace record. */
enum trace_flag {
	TRACE_IRQS_OFF = 0x01,
	TRACE_NEED_RESCHED = 0x04,
	TRACE_HARD_IRQ = 0x08,
	TRACE_SOFT_IRQ = 0x10,
	TRACE_PREEMPT_RESCHED = 0x20,
	TRACE_NMI = 0x40,
	TRACE_BH_OFF = 0x80,
};

/*
 * The scheduler itself is not traced, and neither is the way into it when a task is preempted. So
 * its callees seem to be those of whichever function was running. These functions tell them apart.
 */
enum scheduler_role {
	SCHEDULER_NONE,
	SCHEDULER_YIELDS,   /* it calls the scheduler on purpose */
	SCHEDULER_BEGINS,   /* the scheduler's first callee */
	SCHEDULER_SWITCHED, /* its last, unless the task keeps its CPU */
};

struct trace_record {
	enum trace_kind kind;
	uint64_t time;
	uint32_t cpu, tid;
	uint8_t flags, preempt_count;
	int32_t depth;
	uint32_t function, caller; /* an exit's function may be 0, for unknown */
	bool is_root;		   /* the function is one of the roots */
	bool is_interrupt_edge; /* the function belongs to an interrupt, though its flags do not say
				   so */
	enum scheduler_role scheduler_role;
	uint64_t duration; /* of an exit */
	uint64_t lost;	   /* in a gap; 0 if unknown */
	bool is_paired;	   /* an exit that the kernel's text put on one line with an entry */
	bool is_cut;	   /* an exit below which the kernel has had no room for more calls */
};

/* The same layout as the steps of a kept call. */
struct call_step {
	uint64_t function, depth, start, duration, self;
};

struct traced_call {
	uint64_t start, end;
	uint32_t tid, cpu;
	bool overflowed; /* too many callees: the later ones count as their callers' self time */
	bool is_cut;	 /* too deep for the kernel, with the same effect */
	VEC(struct call_step) steps;
	uint64_t interrupted; /* the time that records show to have gone to interrupts */
};

typedef void call_handler(void *context, const struct traced_call *call);

/* Start with the first group set and the rest zero. */
struct call_builder {
	call_handler *handle;
	void *context;
	bool any_root; /* every outermost call is a root */
	bool with_interrupts;
	bool without_sleep; /* the kernel takes the time off a CPU out of the durations */
	uint32_t preempted; /* the function that stands for a preemption; needed with the roles */

	uint64_t dropped;
	bool was_crowded;   /* so many calls were open that all were dropped */
	struct map evicted; /* the threads of those calls, which must not be counted again */
	uint64_t gap_end;
	struct map open;	  /* by thread */
	struct open_call *latest; /* in that map, and most often the next one wanted; or NULL */
	struct open_call *spare;
};

void call_builder_add(struct call_builder *builder, const struct trace_record *record);
/* Drops the calls that are still open, and frees all memory. The builder stays usable. */
void call_builder_drop_open(struct call_builder *builder);
