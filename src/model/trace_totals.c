#include "model/trace_totals.h"

#include <stdio.h>

_Static_assert(sizeof(struct call_step) == STEP_FIELDS * sizeof(uint64_t),
	       "steps are sent as they are");

/* Whether a call is among its root's slowest so far. If so, it takes the fastest one's place. */
static bool ranks(struct trace_totals *totals, const struct call_step *root)
{
	struct map_entry *entry = map_insert(&totals->slowest, root->function);

	if (!entry->pointer)
		entry->pointer = xcalloc(KEPT_CALLS_PER_ROOT, sizeof(uint64_t));

	uint64_t *durations = entry->pointer, *fastest = durations;
	for (size_t i = 1; i < KEPT_CALLS_PER_ROOT; i++)
		if (durations[i] < *fastest)
			fastest = &durations[i];
	if (root->duration <= *fastest)
		return false;
	*fastest = root->duration;
	return true;
}

/* The callees of one call so far. */
struct siblings {
	uint32_t last_order, spacing;
};

/*
 * The callees of a path's first call leave gaps, so that one that is first seen in a later call
 * goes right after the sibling that it has followed. `siblings[1]` is readied for its own callees.
 */
static void put_in_order(struct timing *timing, struct siblings *siblings)
{
	enum {
		GAP = 1024
	};

	siblings[1] = (struct siblings){ 0, timing->order ? 1 : GAP };
	timing->order = timing->order ?: siblings->last_order + siblings->spacing;
	siblings->last_order = MAX(siblings->last_order, timing->order);
}

/* Most calls go the way of the one before. */
static uint32_t path_after(struct trace_totals *totals, uint32_t previous, uint32_t parent,
			   uint32_t function)
{
	const struct call_path *expected = &totals->successors.items[previous];

	if (expected->id && expected->parent == parent && expected->function == function)
		return expected->id;

	uint32_t path = emit_call_path(totals->emitter, parent, function);
	vec_extend(&totals->timings, (size_t)path + 1);
	vec_extend(&totals->successors, (size_t)path + 1);
	totals->successors.items[previous] = (struct call_path){ path, parent, function };
	return path;
}

void trace_totals_add_call(struct trace_totals *totals, const struct traced_call *call,
			   enum hooked_callees hooked, const struct map *late)
{
	uint32_t paths[MOST_CALL_FRAMES], path = 0;
	struct siblings siblings[MOST_CALL_FRAMES + 1]; /* by depth */
	bool lacks_steps = call->overflowed || call->is_cut;

	siblings[0] = (struct siblings){ 0, 1 };
	vec_extend(&totals->successors, 1);
	vec_foreach(step, &call->steps) {
		path = path_after(totals, path, step->depth ? paths[step->depth - 1] : 0,
				  (uint32_t)step->function);
		paths[step->depth] = path;

		struct timing *timing = &totals->timings.items[path];
		put_in_order(timing, &siblings[step->depth]);
		/* A missing callee has no row to mark. A root's mark holds for its whole tree. */
		if (step->depth ? !timing->calls && map_find(late, step->function)
				: lacks_steps || hooked == HOOKED_BY_CHANCE)
			timing->flags |= COUNT_PARTIAL;
		timing_add_call(timing, step->duration, step->self);
	}
	if (call->steps.count && ranks(totals, call->steps.items)) {
		struct kept_call kept = {
			.tid = call->tid,
			.cpu = call->cpu,
			.flags = hooked == HOOKED_ALL && !lacks_steps ? 0 : COUNT_PARTIAL,
			.comm = totals->thread_name(totals->context, call->tid),
			.steps = { (const uint64_t *)call->steps.items,
				   call->steps.count * STEP_FIELDS },
		};

		emit(totals->emitter,
		     (struct event){ EVENT_KEPT_CALL,
				     call->start - MIN(*totals->origin, call->start),
				     .kept_call = kept });
	}
}

void trace_totals_add_hit(struct trace_totals *totals, const struct trace_record *hit)
{
	map_insert(&totals->function_calls, pair_key(hit->function, hit->caller))->value++;
	totals->recent[totals->hit_count++ % RECENT_HIT_COUNT] = *hit;
}

/* The four flag columns of the kernel's own output. */
static void describe_context(const struct trace_record *hit, char text[5])
{
	unsigned flags = hit->flags;
	int masked = !!(flags & TRACE_IRQS_OFF) + 2 * !!(flags & TRACE_BH_OFF);
	int resched = !!(flags & TRACE_NEED_RESCHED) + 2 * !!(flags & TRACE_PREEMPT_RESCHED);
	int level = !!(flags & TRACE_SOFT_IRQ) + 2 * !!(flags & TRACE_HARD_IRQ) +
		    4 * !!(flags & TRACE_NMI);

	snprintf(text, 5, "%c%c%c%c", ".dbD"[masked], ".npN"[resched], ".shHzzZZ"[level],
		 ".123456789abcdef"[hit->preempt_count & 0xf]);
}

static void flush_hits(struct trace_totals *totals, uint64_t time, double factor)
{
	map_foreach(entry, &totals->function_calls) {
		struct function_calls calls = { pair_high(entry->key), pair_low(entry->key),
						factor > 1 ? COUNT_ESTIMATED : 0,
						scale_count(entry->value, factor) };

		emit(totals->emitter,
		     (struct event){ EVENT_FUNCTION_CALLS, time, .function_calls = calls });
	}
	map_free(&totals->function_calls);

	for (uint64_t i = totals->hit_count - MIN(totals->hit_count, RECENT_HIT_COUNT);
	     i < totals->hit_count; i++) {
		const struct trace_record *record = &totals->recent[i % RECENT_HIT_COUNT];
		char context[5];
		struct function_hit hit = {
			record->function, record->caller,
			record->tid,	  record->cpu,
			record->time,	  totals->thread_name(totals->context, record->tid),
			context
		};

		describe_context(record, context);
		emit(totals->emitter,
		     (struct event){ EVENT_FUNCTION_HIT, time, .function_hit = hit });
	}
	totals->hit_count = 0;
}

void trace_totals_flush(struct trace_totals *totals, uint64_t time, double factor)
{
	for (uint32_t path = 1; path < totals->timings.count; path++) {
		struct timing *timing = &totals->timings.items[path];

		if (!timing->calls)
			continue;
		if (factor > 1)
			timing_scale(timing, factor);
		emit(totals->emitter,
		     (struct event){ EVENT_PATH_TIMING, time,
				     .path_timing = timing_as_event(timing, path) });
		*timing = (struct timing){ .order = timing->order, .buckets = timing->buckets };
		timing->buckets.count = 0;
	}
	flush_hits(totals, time, factor);
}

void trace_totals_forget_slowest(struct trace_totals *totals)
{
	map_free_pointers(&totals->slowest);
}

void trace_totals_clear(struct trace_totals *totals)
{
	vec_foreach(timing, &totals->timings)
		vec_free(&timing->buckets);
	vec_free(&totals->timings);
	vec_free(&totals->successors);
	trace_totals_forget_slowest(totals);
	map_free(&totals->function_calls);
	totals->hit_count = 0;
}
